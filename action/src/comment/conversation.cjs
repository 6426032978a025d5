// What Plori has written on a pull request. Anyone can copy a marker, so an item is ours by its author too.

const { ignoring } = require("../github.cjs");

/**
 * @typedef {{ path?: string, side?: string, line?: number | null, start_line?: number | null }} Place
 * @typedef {{ id: number, body: string, user: { login: string } | null, state?: string } & Place} Item
 */

class Conversation {
  /** @type {Promise<string> | undefined} */
  #login;
  /** @type {Promise<string | undefined> | undefined} */
  #head;
  /** @type {Map<string, Promise<Item[]>>} */
  #prefetched = new Map();

  /**
   * @param {import("../github.cjs").GitHub} github
   * @param {number} number
   */
  constructor(github, number) {
    this.github = github;
    this.number = number;
  }

  /**
   * Starts on a list that the next `own` will want.
   * @param {string} path
   */
  prefetch(path) {
    const listing = this.github.list(path);
    listing.catch(() => {});
    this.#prefetched.set(path, listing);
  }

  /**
   * Our comments, reviews or inline comments that start with `marker`, oldest first.
   * @param {string} path
   * @param {string} marker
   * @returns {Promise<Item[]>}
   */
  async own(path, marker) {
    const listing = this.#prefetched.get(path) ?? this.github.list(path);
    this.#prefetched.delete(path);
    const marked = (await listing).filter((item) => item.body?.startsWith(marker));
    if (marked.length === 0) return [];
    const login = await (this.#login ??= this.github.login());
    return marked.filter((item) => item.user?.login.toLowerCase() === login.toLowerCase());
  }

  /**
   * Takes note of who a write was made as.
   * @param {Item} written
   * @returns {Promise<boolean>} Whether we had taken ourselves for someone else.
   */
  async learnLogin({ user }) {
    if (!user) return false;
    const assumed = await this.#login;
    this.#login = Promise.resolve(user.login);
    return assumed !== undefined && assumed !== user.login;
  }

  currentHead() {
    this.#head ??= this.github.call("GET", `pulls/${this.number}`).then((pull) => pull.head.sha, ignoring(403, 404));
    return this.#head;
  }
}

module.exports = { Conversation };

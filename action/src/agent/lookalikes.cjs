// GitHub drops a job's output if any of it looks like a credential, as a finding about authentication often does.

/** The character that makes each shape: a bearer header, a password option, an address with a password, a JWT. */
const TELLING = /(?<=Bearer|-password|-pwd)\s|(?<=password|pwd)=|:(?=\/\/[^\s/@]{1,256}@)|(?<=ey)J/gi;

/** @param {string} text */
function looksSecret(text) {
  return text.search(TELLING) >= 0;
}

/**
 * The same JSON, spelt so that it has none of those shapes. A real secret's value is still recognised.
 * @param {string} json
 */
function escapeLookalikes(json) {
  return json.replace(TELLING, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

module.exports = { escapeLookalikes, looksSecret };

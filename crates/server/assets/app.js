// Conveniences only: every page can be read and every form sent without this file.

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-copy]");
  if (!button) return;
  const text = button.closest(".snippet").querySelector("pre");
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
  } catch {
    // Browsers keep the clipboard from pages that are not served over HTTPS.
    getSelection().selectAllChildren(text);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
});

const parse = (html) => new DOMParser().parseFromString(html, "text/html");

/** Adds transcript entries. A tool's result takes the place of the entry that announced the call. */
function append(html, cursor) {
  const transcript = document.getElementById("transcript");
  transcript.dataset.after = cursor;
  document.getElementById("more")?.remove();
  for (const entry of [...parse(html).body.children]) {
    const call = entry.dataset.answers;
    const waiting = call && [...transcript.querySelectorAll(`[data-call="${call}"]`)].at(-1);
    if (waiting) {
      waiting.querySelector(".outcome").replaceWith(entry.querySelector(".outcome"));
      waiting.querySelector("details").append(entry.querySelector(".result"));
    } else {
      transcript.append(entry);
    }
  }
}

/** Loads the page again in place, keeping the transcript so far, what is unfolded, and the focus. */
async function refresh() {
  const response = await fetch(location.href);
  if (!response.ok && response.status !== 404) throw new Error(`the page answered ${response.status}`);
  const [old, fresh] = [document, parse(await response.text())].map((page) => page.querySelector("main"));
  const focused = document.activeElement;
  for (const { id } of old.querySelectorAll("details[id][open]")) fresh.querySelector(`#${id}`)?.setAttribute("open", "");
  const [kept, sent] = [old, fresh].map((main) => main.querySelector("#transcript"));
  if (kept && kept.dataset.run === sent?.dataset.run && Number(kept.dataset.after) >= Number(sent.dataset.after)) {
    sent.replaceWith(kept);
    if (kept.dataset.after !== sent.dataset.after) fresh.querySelector("#more")?.remove();
  }
  old.replaceWith(fresh);
  (document.getElementById(focused.id) ?? focused).focus({ preventScroll: true });
}

const RETRY_MS = 3000;
let stream;

/** Follows a session. A hidden tab lets go, since a browser opens only six connections to one server. */
function follow() {
  stream?.close();
  const address = document.querySelector("[data-live]")?.dataset.live;
  if (!address || document.hidden) return;
  const after = document.getElementById("transcript")?.dataset.after ?? 0;
  stream = new EventSource(`${address}&after=${after}`);
  stream.addEventListener("entries", (event) => append(event.data, event.lastEventId));
  stream.addEventListener("usage", (event) => document.getElementById("usage")?.replaceWith(...parse(event.data).body.children));
  stream.addEventListener("changed", () => catchUp(0));
  stream.addEventListener("error", () => catchUp(RETRY_MS));
}

function catchUp(delay) {
  stream.close();
  setTimeout(() => refresh().then(follow, () => catchUp(RETRY_MS)), delay);
}

document.addEventListener("visibilitychange", follow);
follow();

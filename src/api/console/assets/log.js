// The log on a job's page. Only the lines in view are in the document, so a long log stays quick.

/** As the style sheet has it. */
const LINE_PIXELS = 20;
/** Drawn above and below those in view, so that scrolling shows no gap. */
const SPARE_LINES = 40;
const MOST_LINES = 200_000;
const MOST_CHARACTERS = 100_000_000;
const RETRY_MILLISECONDS = 2000;
// eslint-disable-next-line no-control-regex -- A terminal's colours begin with this character.
const COLOURS = /\x1b\[[\d;]*m/g;

/** @type {(id: string) => HTMLElement} */
const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const [view, sheet, drawn, status] = ["log-window", "log-sheet", "log-lines", "log-status"].map(part);
const search = /** @type {HTMLInputElement} */ (part("log-search"));

/** @type {string[]} */
const lines = [];
let characters = 0;
/** How many lines have been dropped from the start. */
let dropped = 0;
/** @type {RegExp | null} */
let pattern = null;
/** @type {number[]} The indexes of the lines that match. */
let matches = [];
let currentMatch = 0;
/** The view stays at the end until the viewer scrolls away from it. */
let followsEnd = true;
let isDrawPending = false;
let cursor = "";
let progress = "Loading the log…";

// ---- Drawing

/** @param {number} index */
function drawLine(index) {
  const [row, number] = [document.createElement("div"), document.createElement("span")];
  number.className = "number";
  number.textContent = String(dropped + index + 1);
  row.classList.toggle("current", index === matches[currentMatch]);
  // The pattern is one group, so every second piece is a match.
  const pieces = pattern ? lines[index].split(pattern) : [lines[index]];
  const marked = pieces.map((piece, place) =>
    place % 2 ? Object.assign(document.createElement("mark"), { textContent: piece }) : piece,
  );
  row.append(number, ...marked);
  return row;
}

function draw() {
  isDrawPending = false;
  view.hidden = lines.length === 0;
  sheet.style.height = `${lines.length * LINE_PIXELS}px`;
  if (followsEnd) view.scrollTop = view.scrollHeight;
  const first = Math.max(0, Math.floor(view.scrollTop / LINE_PIXELS) - SPARE_LINES);
  const end = Math.min(lines.length, Math.ceil((view.scrollTop + view.clientHeight) / LINE_PIXELS) + SPARE_LINES);
  drawn.style.translate = `0 ${first * LINE_PIXELS}px`;
  drawn.replaceChildren(...Array.from({ length: end - first }, (_, offset) => drawLine(first + offset)));

  const found = matches.length ? `${(currentMatch + 1).toLocaleString()} of ${matches.length.toLocaleString()}` : "No match";
  part("log-matches").textContent = pattern ? found : "";
  for (const id of ["log-previous", "log-next"]) part(id).toggleAttribute("disabled", matches.length === 0);
  const isCut = dropped > 0 || lines.length === MOST_LINES;
  const count = `${isCut ? "The last " : ""}${lines.length.toLocaleString()} ${lines.length === 1 ? "line" : "lines"}.`;
  status.textContent = lines.length ? `${count} ${progress}` : progress;
}

function drawSoon() {
  if (!isDrawPending) requestAnimationFrame(draw);
  isDrawPending = true;
}

// ---- Searching

/** @param {number} from */
function findMatches(from) {
  for (let index = from; pattern && index < lines.length; index++) {
    if (pattern.test(lines[index])) matches.push(index);
  }
}

/** @param {number} step */
function goToMatch(step) {
  if (matches.length > 0) {
    currentMatch = (currentMatch + step + matches.length) % matches.length;
    followsEnd = false;
    view.scrollTop = matches[currentMatch] * LINE_PIXELS - view.clientHeight / 2;
  }
  draw();
  const mark = drawn.querySelector(".current mark");
  if (mark instanceof HTMLElement) view.scrollLeft = mark.offsetLeft + mark.offsetWidth - 0.9 * view.clientWidth;
}

search.addEventListener("input", () => {
  const literal = search.value.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  [pattern, matches, currentMatch] = [literal ? new RegExp(`(${literal})`, "i") : null, [], 0];
  findMatches(0);
  goToMatch(0);
});
search.addEventListener("keydown", ({ key, shiftKey }) => key === "Enter" && goToMatch(shiftKey ? -1 : 1));
part("log-next").addEventListener("click", () => goToMatch(1));
part("log-previous").addEventListener("click", () => goToMatch(-1));
view.addEventListener("scroll", () => {
  followsEnd = view.scrollTop + view.clientHeight > view.scrollHeight - LINE_PIXELS;
  drawSoon();
});

// ---- Reading

/** @param {string[]} arrived */
function add(arrived) {
  for (const line of arrived) {
    lines.push(line.replace(COLOURS, ""));
    characters += lines[lines.length - 1].length;
  }
  findMatches(lines.length - arrived.length);
  if (lines.length > MOST_LINES || characters > MOST_CHARACTERS) dropOldest(Math.ceil(lines.length / 20));
}

/** @param {number} count */
function dropOldest(count) {
  characters -= lines.splice(0, count).reduce((sum, line) => sum + line.length, 0);
  dropped += count;
  const kept = matches.filter((index) => index >= count);
  currentMatch = Math.max(0, currentMatch - (matches.length - kept.length));
  matches = kept.map((index) => index - count);
  if (!followsEnd) view.scrollTop -= count * LINE_PIXELS;
}

/** @param {string} words */
function tell(words) {
  progress = words;
  drawSoon();
}

/**
 * Reads on from the cursor, and tells whether the log has ended.
 * @param {AbortSignal} signal
 */
async function read(signal) {
  const { source, attempt = "" } = part("log").dataset;
  const answer = await fetch(`${source}?${new URLSearchParams({ attempt, cursor })}`, { signal });
  if (!answer.ok || answer.redirected || !answer.body) {
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    tell(`The log cannot be read: ${page.getElementById("problem")?.textContent ?? "sign in again"}.`);
    return answer.status < 429;
  }
  tell(lines.length ? "More may follow." : "Waiting for the driver's first line…");
  const reader = answer.body.pipeThrough(new TextDecoderStream()).getReader();
  let [rest, hasEnded] = ["", /** @type {boolean | null} */ (null)];
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const whole = (rest + piece.value).split("\n");
    rest = whole.pop() ?? "";
    for (const message of whole.map((line) => JSON.parse(line))) {
      if (message.lines?.length) {
        cursor = message.cursor;
        add(message.lines);
        tell("More may follow.");
      } else if ("end" in message && hasEnded === null) {
        hasEnded = !message.may_retry;
        if (message.end) tell(`No ${lines.length ? "more" : "log"} can be read: ${message.end}.`);
        else tell(lines.length ? "The log ends here." : "There is no log.");
      }
    }
  }
  return hasEnded === true;
}

// A browser has only six connections to a host, so a tab that nobody looks at gives its own back.
for (let hasEnded = false; !hasEnded; ) {
  const changed = new AbortController();
  const hasChanged = new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  hasChanged.then(() => changed.abort());
  if (document.hidden) {
    await hasChanged;
    continue;
  }
  hasEnded = await read(changed.signal).catch(() => {
    if (!changed.signal.aborted) tell("The connection was lost. Trying again…");
    return false;
  });
  if (!hasEnded) await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
}

export {};

// Puts times in the viewer's zone, keeps the parts that are marked `data-live` up to date, and shows
// that a page is on its way. Every page works without it.

const DAY = { month: "short", day: "numeric" };
/** @type {Record<string, Intl.DateTimeFormatOptions>} */
const CLOCKS = {
  short: { hour: "2-digit", minute: "2-digit" },
  exact: { hour: "2-digit", minute: "2-digit", second: "2-digit" },
  full: { weekday: "short", hour: "2-digit", minute: "2-digit", timeZoneName: "short" },
};
const FOCUSABLE = "a, button, summary, [tabindex]";
const ANSWER_MILLISECONDS = 20_000;

const busy = /** @type {HTMLElement} */ (document.getElementById("busy"));
const stale = /** @type {HTMLElement} */ (document.getElementById("stale"));

/** @type {(root: ParentNode) => HTMLElement[]} */
const liveParts = (root) => /** @type {HTMLElement[]} */ ([...root.querySelectorAll("[data-live]")]);

/** What the server last sent of each live part, by its id. */
const lastSent = new Map(liveParts(document).map((part) => [part.id, part.outerHTML]));

/** @param {ParentNode} root */
function localizeTimes(root) {
  for (const element of root.querySelectorAll("time")) {
    const time = new Date(element.dateTime);
    const year = time.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
    const options = { ...DAY, year, ...CLOCKS[element.dataset.style ?? "short"] };
    element.textContent = time.toLocaleString(undefined, /** @type {Intl.DateTimeFormatOptions} */ (options));
    element.title = time.toLocaleString(undefined, { dateStyle: "full", timeStyle: "long" });
  }
}

/**
 * Keeps what the viewer has done to the part: what is open, how far it is scrolled, and the focus.
 * @param {HTMLElement} part
 * @param {HTMLElement} fresh
 */
function replace(part, fresh) {
  /** @type {(element: Element) => string | null} */
  const identity = (element) => element.getAttribute("href") ?? element.ariaLabel ?? element.textContent;
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  const scrolled = [...part.querySelectorAll("pre")].map((block) => block.scrollTop);
  for (const details of part.querySelectorAll("details")) {
    fresh.querySelector(`#${details.id}`)?.toggleAttribute("open", details.open);
  }
  localizeTimes(fresh);
  part.replaceWith(fresh);
  fresh.querySelectorAll("pre").forEach((block, index) => (block.scrollTop = scrolled[index] ?? 0));
  const twin = focused && [...fresh.querySelectorAll(FOCUSABLE)].find((each) => identity(each) === identity(focused));
  if (twin instanceof HTMLElement) twin.focus({ preventScroll: true });
}

/** @param {HTMLElement} part */
function isInUse(part) {
  const selection = getSelection();
  return part.matches(":active") || (selection?.isCollapsed === false && selection.containsNode(part, true));
}

async function refresh() {
  // A page that answers a form names the address that shows it again.
  const address = liveParts(document)[0].dataset.address ?? location.href;
  const answer = await fetch(address, { signal: AbortSignal.timeout(ANSWER_MILLISECONDS) });
  // The session has ended.
  if (answer.redirected) return location.assign(answer.url);
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  if (!answer.ok) {
    const problem = page.getElementById("problem")?.textContent ?? `the answer was ${answer.status}`;
    stale.textContent = `This page is out of date: ${problem}.`;
    return;
  }
  stale.textContent = "";
  document.title = page.title;
  for (const fresh of liveParts(page)) {
    const part = document.getElementById(fresh.id);
    if (part && fresh.outerHTML !== lastSent.get(fresh.id) && !isInUse(part)) {
      lastSent.set(fresh.id, fresh.outerHTML);
      replace(part, fresh);
    }
  }
}

/** Any replica can answer each round, so a restart costs no more than a few of them. */
async function keepUpToDate() {
  for (;;) {
    const seconds = Math.min(...liveParts(document).map((part) => Number(part.dataset.live)));
    await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
    if (document.hidden) {
      await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    }
    await refresh().catch(() => {
      stale.textContent = "Firesteel cannot be reached, so this page may be out of date. Trying again…";
    });
  }
}

for (const form of document.querySelectorAll("form")) {
  if (!("appliesItself" in form.dataset)) continue;
  // An address without empty fields is fit to be shared.
  form.addEventListener("formdata", ({ formData }) => {
    [...formData].filter(([, value]) => value === "").forEach(([name]) => formData.delete(name));
  });
  // Arrow keys change a choice at each press, so from the keyboard it takes the button.
  let isPointing = false;
  form.addEventListener("pointerdown", () => (isPointing = true));
  form.addEventListener("keydown", () => (isPointing = false));
  form.addEventListener("change", ({ target }) => {
    if (isPointing && target instanceof HTMLSelectElement) form.requestSubmit();
  });
}

document.addEventListener("submit", () => (busy.hidden = false));
document.addEventListener("click", (event) => {
  const link = event.target instanceof Element ? event.target.closest("a") : null;
  const isElsewhere = event.ctrlKey || event.metaKey || event.shiftKey;
  if (link && !link.hash && !link.hasAttribute("download") && !isElsewhere) busy.hidden = false;
});
addEventListener("pageshow", () => (busy.hidden = true));

/** @type {HTMLElement | null} */ (document.querySelector("[aria-invalid]"))?.focus();
localizeTimes(document);
if (lastSent.size > 0) keepUpToDate();

// The labelling page: one key labels a clip, and the next is already loaded.

const labeller = document.getElementById("labeller");
const clips = [...labeller.querySelectorAll("figure")];
const buttons = [...labeller.querySelectorAll("button")];
const [said, unsaved, total] = ["said", "unsaved", "total"].map((id) => document.getElementById(id));
const viewButton = (view) => buttons.find((button) => view && button.dataset.view === view);
const labelled = []; // each clip with what it had before, for Undo
let place = 0;
let saving = Promise.resolve();
let waiting = 0;

function show() {
  const { guess, view, mode } = clips[place].dataset;
  clips.forEach((clip, index) => (clip.hidden = index !== place));
  for (const clip of clips.slice(place, place + 4)) clip.querySelector("video").preload = "auto";
  for (const button of buttons) {
    const { dataset } = button;
    if (dataset.view) button.classList.toggle("suggested", dataset.view === guess);
    if (dataset.view) button.setAttribute("aria-pressed", dataset.view === view);
    if (dataset.mode) button.setAttribute("aria-pressed", dataset.mode === mode);
    if (dataset.do === "accept") button.disabled = !viewButton(view || guess);
  }
}

function count(view, change) {
  for (const counter of view ? [viewButton(view).querySelector("small"), total] : []) {
    counter.textContent = Number(counter.textContent) + change;
  }
}

async function send(clip, view, mode) {
  const body = new URLSearchParams({ csrf: labeller.dataset.csrf, view, mode });
  const response = await fetch(`${clip.dataset.url}/label`, { method: "POST", body });
  if (!response.ok) throw new Error((await response.json()).detail);
  count(clip.dataset.view, -1);
  count(view, 1);
  Object.assign(clip.dataset, { view, saved: mode });
  said.textContent = view
    ? `Saved clip ${clips.indexOf(clip) + 1} as ${viewButton(view).querySelector("span").textContent}.`
    : `Removed the label of clip ${clips.indexOf(clip) + 1}.`;
}

// Labels are sent in order, behind the typing. One that fails brings its clip back.
function save(clip, sending) {
  unsaved.hidden = true;
  waiting++;
  saving = saving
    .then(sending)
    .catch((error) => {
      if (unsaved.hidden) place = clips.indexOf(clip);
      unsaved.textContent = `A label was not saved: ${error.message}`;
      unsaved.hidden = false;
    })
    .finally(() => {
      waiting--;
      show();
    });
}

async function forward() {
  if (place < clips.length - 1) return place++;
  await saving;
  if (unsaved.hidden) location.assign(labeller.dataset.next);
}

function label(view) {
  const clip = clips[place];
  const { mode } = clip.dataset;
  const before = { clip };
  save(clip, () => {
    Object.assign(before, { view: clip.dataset.view ?? "", mode: clip.dataset.saved });
    return send(clip, view, mode);
  });
  labelled.push(before);
  forward();
}

const actions = {
  accept: () => label(clips[place].dataset.view || clips[place].dataset.guess),
  back: () => (place = Math.max(place - 1, 0)),
  skip() {
    unsaved.hidden = true;
    forward();
  },
  undo() {
    const before = labelled.pop();
    if (!before) return;
    place = clips.indexOf(before.clip);
    save(before.clip, () => send(before.clip, before.view, before.mode));
  },
};

for (const button of buttons) {
  button.addEventListener("click", (event) => {
    const { view, mode, do: action } = button.dataset;
    if (view) label(view);
    else if (mode) clips[place].dataset.mode = mode;
    else actions[action]();
    if (event.detail) button.blur(); // or Enter would press it again, on the next clip
    show();
  });
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Enter" && event.target.closest("a, button")) return;
  const button = buttons.find((each) => each.dataset.key === event.key.toLowerCase());
  if (!button) return;
  event.preventDefault();
  // A key that is held down must not label clips that nobody saw.
  if (!event.repeat) button.click();
});

addEventListener("beforeunload", (event) => {
  if (waiting) event.preventDefault();
});
show();

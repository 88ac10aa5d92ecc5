// Without this script the page shows the last year, and its controls stay hidden.
const controls = document.getElementById("controls");
if (controls) {
  const slider = document.getElementById("year");
  const years = [...slider.list.options].map((option) => option.label);
  const show = () => {
    const view = controls.querySelector("[name=view]:checked").value;
    for (const part of document.querySelectorAll("[data-view]")) part.hidden = part.dataset.view !== view;
    for (const part of document.querySelectorAll("[data-frame]")) part.hidden = part.dataset.frame !== slider.value;
    for (const part of document.querySelectorAll("[data-year]")) part.textContent = years[slider.value];
    slider.setAttribute("aria-valuetext", years[slider.value]);
  };
  controls.addEventListener("input", show);
  controls.hidden = false;
  show();
}

// The maps of a section zoom and pan together.
for (const section of document.querySelectorAll("section")) {
  const maps = section.querySelectorAll(".layers");
  const arrows = { ArrowLeft: [-0.1, 0], ArrowRight: [0.1, 0], ArrowUp: [0, -0.1], ArrowDown: [0, 0.1] };
  let zoomed = false;
  let centre = [0.5, 0.5];
  const pan = (shares) => {
    centre = shares.map((share) => Math.min(Math.max(share, 0), 1));
    section.style.setProperty("--centre", centre.map((share) => `${100 * share}%`).join(" "));
  };
  for (const map of maps) {
    const under = ({ clientX, clientY }) => {
      const box = map.getBoundingClientRect();
      return [(clientX - box.left) / box.width, (clientY - box.top) / box.height];
    };
    map.addEventListener("click", (event) => {
      zoomed = !zoomed;
      pan(event.detail ? under(event) : centre); // a key press has no position
      for (const each of maps) each.setAttribute("aria-pressed", zoomed);
    });
    map.addEventListener("pointermove", (event) => zoomed && pan(under(event)));
    map.addEventListener("keydown", (event) => {
      if (!zoomed || !arrows[event.key]) return;
      event.preventDefault();
      pan(centre.map((share, axis) => share + arrows[event.key][axis]));
    });
  }
}

// Paper cannot unfold anything.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  for (const details of folded) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of folded) details.open = false;
});

// Makes the charts respond: values on hover and by the arrow keys, lines that hide, and a larger view.

const tip = document.getElementById("tip");
const larger = document.getElementById("larger");

function showTip(text, x, y) {
  // An open dialog covers everything outside it.
  (larger.open ? larger : document.body).append(tip);
  tip.textContent = text;
  tip.hidden = false;
  tip.style.left = `${Math.max(4, Math.min(x - tip.offsetWidth / 2, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${y > tip.offsetHeight + 60 ? y - tip.offsetHeight - 12 : y + 24}px`;
}

function hideTip() {
  tip.hidden = true;
}

function button(label, onClick) {
  const made = document.createElement("button");
  made.textContent = label;
  made.addEventListener("click", () => onClick(made));
  return made;
}

function enlarge(panel) {
  const copy = panel.cloneNode(true);
  copy.querySelector(".controls").remove();
  copy.querySelectorAll("svg [visibility]").forEach(shape => shape.removeAttribute("visibility"));
  larger.querySelector(".panel")?.remove();
  larger.append(copy);
  bringToLife(copy);
  larger.showModal();
}

function bringToLife(panel) {
  const plot = panel.querySelector(".plot");
  const svg = plot.querySelector("svg");
  const hiddenColours = new Set();
  const spots = () => JSON.parse(panel.dataset.spots).filter(([, colour]) => !hiddenColours.has(colour));
  const onScreen = ([[x, y]]) => new DOMPoint(x, y).matrixTransform(svg.getScreenCTM());
  const show = spot => spot && showTip(spot[2], onScreen(spot).x, onScreen(spot).y);

  const showNearest = event => {
    const distance = spot => Math.hypot(onScreen(spot).x - event.clientX, onScreen(spot).y - event.clientY);
    show(spots().reduce((best, spot) => (!best || distance(spot) < distance(best) ? spot : best), null));
  };
  let current = 0;
  plot.addEventListener("pointermove", showNearest);
  plot.addEventListener("click", showNearest);
  plot.addEventListener("pointerleave", hideTip);
  plot.addEventListener("blur", hideTip);
  plot.addEventListener("focus", () => show(spots()[current]));
  plot.addEventListener("keydown", event => {
    const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const all = spots();
    current = (current + step + all.length) % all.length || 0;
    show(all[current]);
  });

  const controls = document.createElement("div");
  controls.className = "controls";
  const lines = JSON.parse(panel.dataset.lines);
  for (const [label, colour] of lines.length > 1 ? lines : []) {
    const toggle = button(label, toggle => {
      const shows = hiddenColours.delete(colour);
      if (!shows) hiddenColours.add(colour);
      toggle.ariaPressed = shows;
      const shapes = svg.querySelectorAll(`[fill="${colour}"], [stroke="${colour}"]`);
      shapes.forEach(shape => shape.setAttribute("visibility", shows ? "visible" : "hidden"));
    });
    toggle.ariaPressed = true;
    toggle.title = "Hide or show this line";
    toggle.style.setProperty("--colour", colour);
    controls.append(toggle);
  }
  const zoom = button("Enlarge", () => enlarge(panel));
  zoom.className = "enlarge";
  controls.append(zoom);
  panel.append(controls);
}

// A link to something that is folded away unfolds it.
function unfold(id) {
  const target = document.getElementById(id);
  if (target?.matches("details")) target.open = true;
}

document.querySelectorAll(".panel").forEach(bringToLife);
document.addEventListener("click", event => unfold(event.target.closest("a")?.hash.slice(1)));
document.addEventListener("keydown", event => event.key === "Escape" && hideTip());
addEventListener("beforeprint", () => document.querySelectorAll("#details details").forEach(one => (one.open = true)));
unfold(location.hash.slice(1));


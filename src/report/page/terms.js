// Lets each term explain itself where it stands, on hover, focus or touch.

function explain(element, meaning) {
  const show = () => {
    const box = element.getBoundingClientRect();
    showTip(meaning, box.left + box.width / 2, box.top);
  };
  element.classList.add("term");
  element.tabIndex = 0;
  element.ariaDescription = meaning;
  ["pointerenter", "focus"].forEach(kind => element.addEventListener(kind, show));
  ["pointerleave", "blur"].forEach(kind => element.addEventListener(kind, hideTip));
}

for (const element of document.querySelectorAll("code, .map-row small")) {
  const term = [element.textContent, element.textContent.split(/[ ,]/)[0]].find(word => Object.hasOwn(TERMS, word));
  if (term) explain(element, TERMS[term]);
}

"use strict";
const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

{
  const claims = all("details.claim").map((node) => ({
    node,
    text: `${node.dataset.text} ${node.querySelector("summary").textContent}`.toLowerCase(),
    verdict: [node.dataset.verdict],
    label: [node.dataset.label],
    flags: node.dataset.flags.split(" "),
  }));
  const buttons = all("nav button");
  const pressed = (button) => button.getAttribute("aria-pressed") === "true";

  // Choices of one kind widen the filter; choices of different kinds narrow it.
  const filter = () => {
    const words = byId("find").value.toLowerCase().split(/\s+/);
    const chosen = ["verdict", "label", "flags"]
      .map((facet) => [facet, buttons.filter((b) => pressed(b) && b.dataset.facet === facet)])
      .filter(([, choices]) => choices.length);
    for (const claim of claims) {
      claim.node.hidden = !(
        words.every((word) => claim.text.includes(word)) &&
        chosen.every(([facet, choices]) => choices.some((choice) => claim[facet].includes(choice.value)))
      );
    }
    for (const link of all("[data-claim]")) link.hidden = byId(link.dataset.claim).hidden;
    for (const group of all(".group")) {
      group.hidden = !group.querySelector(":is(.claim, [data-claim]):not([hidden])");
    }
    const shown = claims.filter((claim) => !claim.node.hidden).length;
    byId("shown").value = shown < claims.length ? `${shown} of ${claims.length} claims` : "";
    byId("nothing").hidden = shown > 0 || !claims.length;
  };

  const reveal = (hash) => {
    const claim = byId(decodeURIComponent(hash.slice(1)));
    if (!claim?.matches(".claim")) return;
    if (claim.hidden) {
      byId("find").value = "";
      for (const button of buttons) button.setAttribute("aria-pressed", false);
      filter();
    }
    claim.open = true;
    return claim;
  };

  for (const button of buttons) {
    button.onclick = () => {
      button.setAttribute("aria-pressed", !pressed(button));
      filter();
    };
  }
  byId("find").oninput = filter;
  // The browser scrolls after the click, so that Back returns to the overview.
  for (const link of all("a[href^='#']")) link.onclick = () => void reveal(link.hash);
  onhashchange = () => reveal(location.hash);
  filter();
  reveal(location.hash)?.scrollIntoView();
}

"use strict";
(() => {
  const PAIRS_AT_ONCE = 10;
  const byId = (id) => document.getElementById(id);
  if (!byId("controls")) return;

  const fold = (text) => text.normalize("NFKC").toLowerCase().replace(/\s+/g, " ");
  const searchable = (element) => ({
    element,
    text: fold(Array.from(element.querySelectorAll(".id, .text"), (part) => part.textContent).join(" ")),
  });
  const pairs = Array.from(document.querySelectorAll(".pair"), searchable);
  const clusters = Array.from(document.querySelectorAll(".cluster"), searchable);
  const columns = Array.from(document.querySelectorAll("#histogram .column"));
  const number = (count) => count.toLocaleString("en-US");
  let room = PAIRS_AT_ONCE;

  function update() {
    const step = Number(byId("limit").value);
    const query = fold(byId("search").value).trim();
    const reaching = columns.slice(step).reduce((sum, column) => sum + Number(column.dataset.count), 0);
    byId("limit-value").textContent = columns[step].dataset.value;
    byId("limit").setAttribute("aria-valuetext", columns[step].dataset.value);
    byId("reaching").textContent = number(reaching);
    columns.forEach((column, place) => column.classList.toggle("short", place < step));

    let found = 0;
    for (const { element, text } of pairs) {
      const fits = Number(element.dataset.step) >= step && text.includes(query);
      found += fits;
      element.hidden = !fits || found > room;
    }
    for (const { element, text } of clusters) element.hidden = !text.includes(query);
    byId("listed").textContent = found
      ? `Showing ${number(Math.min(found, room))} of ${number(found)} on this page.`
      : "No pair on this page fits.";
    byId("show-more").hidden = found <= room;
  }

  for (const id of ["limit", "search"]) {
    byId(id).addEventListener("input", () => {
      room = PAIRS_AT_ONCE;
      update();
      // The controls stay in view, and the list under them starts again.
      if (byId("weakest").getBoundingClientRect().top < 0) byId("weakest").scrollIntoView();
    });
  }
  byId("show-more").addEventListener("click", () => {
    room += 2 * PAIRS_AT_ONCE;
    update();
  });
  byId("controls").hidden = byId("more").hidden = false;
  update();
})();

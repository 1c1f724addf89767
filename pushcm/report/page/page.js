"use strict";
// Shows a change or a problem only if each word is in its text or in one of its hosts' names.
document.getElementById("filter").addEventListener("input", (event) => {
  const words = event.target.value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const article of document.querySelectorAll("article")) {
    const hosts = article.closest("[data-hosts]").dataset.hosts;
    const text = `${hosts} ${article.textContent}`.toLowerCase();
    article.hidden = !words.every((word) => text.includes(word));
  }
  for (const row of document.querySelectorAll("[data-change]")) {
    row.hidden = document.getElementById(row.dataset.change).hidden;
  }
  const showsSomething = (part) => part.querySelector("article:not([hidden])") !== null;
  for (const section of document.querySelectorAll("section")) {
    section.hidden = !showsSomething(section);
  }
  document.getElementById("no-match").hidden = words.length === 0 || showsSomething(document);
});

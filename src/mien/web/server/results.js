// The owner's page. The token comes after the # of its address.
"use strict";

const COUNTS = ["observer", "observers", "answers", "ratings", "shared_with_expert"];
const { person, answer, trial } = document.querySelector("main").dataset;
const heading = (word) => `${word[0].toUpperCase()}${word.slice(1)}s`;
const token = () => encodeURIComponent(location.hash.slice(1));

function fill(table, columns, rows) {
  const text = (name, value) => (typeof value === "number" && !COUNTS.includes(name) ? value.toFixed(2) : value ?? "–");
  const line = (tag, cells) => table.insertRow().append(
    ...cells.map((textContent) => Object.assign(document.createElement(tag), { textContent })),
  );
  table.replaceChildren();
  if (rows.length) line("th", columns.map((name) => name.replaceAll("_", " ")));
  for (const row of rows) line("td", columns.map((name) => text(name, row[name])));
}

async function refresh() {
  const results = await request("api/results", { key: token() }).catch(() => null);
  document.querySelector("main").hidden = !results;
  if (!results) {
    byId("summary").textContent = "Only the owner sees these. Open the address that the server printed, with its token.";
    return;
  }
  const { observers, trials } = results, total = observers.reduce((sum, { answers }) => sum + answers, 0);
  const finished = observers.filter(({ answers }) => answers >= trials).length;
  byId("summary").textContent = `${heading(answer)}: ${total}. ${heading(person)}: ${observers.length}, `
    + `of whom ${finished} finished all ${trials} ${trial}s.`;
  for (const name of ["title", "remark"]) byId(name).textContent = results[name];
  fill(byId("scores"), results.columns, results.rows);
  const local = observers.map((row) => (
    { [person]: row.observer, [`${answer}s`]: row.answers, latest: new Date(row.latest).toLocaleString() }
  ));
  fill(byId("observers"), [person, `${answer}s`, "latest"], local);
}

byId("download").onclick = async () => {
  const href = URL.createObjectURL(await request("api/results.csv", { key: token(), read: "blob" }));
  Object.assign(document.createElement("a"), { href, download: `${answer}s.csv` }).click();
};
byId("refresh").onclick = window.onhashchange = refresh;
refresh();

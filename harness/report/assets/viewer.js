// The transcript viewer. Rows reach the page as text nodes only.
{
  const PAGE = 25;
  const MOST_CHOICES = 24;
  const SHORT = 60;
  const waiting = new Map();
  let view;

  const element = (tag, ...children) => {
    const node = document.createElement(tag);
    node.append(...children);
    return node;
  };
  const isProse = (text) => text.length > SHORT || text.includes("\n");
  const counted = (number) => number.toLocaleString("en");

  window.receiveTranscripts = ([path, columns, rows]) => waiting.get(path)?.({ columns, rows });

  const load = (path) =>
    new Promise((resolve, reject) => {
      const script = Object.assign(element("script"), { src: path });
      waiting.set(path, resolve);
      script.onload = script.onerror = () => {
        script.remove();
        reject(new Error(`${path} is missing or damaged. Delete the viewer folder and rerun the specs.`));
      };
      document.head.append(script);
    });

  // Parts may differ in their fields, so each row is laid out again in the order of `view.fields`.
  const add = ({ columns, rows }) => {
    const fields = columns.map((name) => {
      let field = view.fields.find((known) => known.name === name);
      if (!field) view.fields.push((field = { name, at: view.fields.length, values: new Set(), chosen: null }));
      return field;
    });
    for (const given of rows) {
      const cells = [];
      fields.forEach((field, i) => {
        const text = given[i];
        if (text === null) return;
        cells[field.at] = text;
        field.prose ||= isProse(text);
        if (field.values.size <= MOST_CHOICES) field.values.add(text);
      });
      view.rows.push({ number: view.rows.length + 1, cells });
    }
  };

  const showFacets = () => {
    const few = view.fields.filter((f) => !f.prose && f.values.size > 1 && f.values.size <= MOST_CHOICES);
    const menus = few.map((field) => {
      const values = [...field.values].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
      const menu = element("select", new Option("any"), ...values.map((value) => new Option(value || "(empty)")));
      menu.name = field.name;
      menu.selectedIndex = values.indexOf(field.chosen) + 1;
      menu.onchange = () => {
        field.chosen = values[menu.selectedIndex - 1] ?? null;
        search(0);
      };
      return element("label", element("span", field.name), menu);
    });
    for (const field of view.fields) if (!few.includes(field)) field.chosen = null;
    byId("facets").replaceChildren(...menus);
  };

  const search = (page) => {
    const query = byId("search").value;
    const pattern = query && new RegExp(`(${query.replace(/[.*+?^${}()|[\]\\]/g, "\\$&")})`, "i");
    const chosen = view.fields.filter((field) => field.chosen !== null);
    view.pattern = pattern;
    view.found = view.rows.filter(
      ({ cells }) =>
        chosen.every((field) => cells[field.at] === field.chosen) &&
        (!pattern || cells.some((text) => pattern.test(text))),
    );
    show(page);
  };

  const marked = (text) =>
    view.pattern ? text.split(view.pattern).map((part, i) => (i % 2 ? element("mark", part) : part)) : [text];

  const card = ({ number, cells }) => {
    const facts = element("p", element("i", counted(number)));
    const item = element("li", facts);
    cells.forEach((text, at) => {
      const { name, prose } = view.fields[at];
      if (prose) item.append(element("h4", name), element("pre", ...marked(text)));
      else facts.append(element("span", `${name} `, element("b", ...marked(text))));
    });
    return item;
  };

  const show = (page) => {
    const { found, rows } = view;
    const [start, end] = [page * PAGE, Math.min((page + 1) * PAGE, found.length)];
    byId("rows").replaceChildren(...found.slice(start, end).map(card));
    if (page !== view.page || view.loaded) byId("rows").scrollTop = 0;
    view.page = page;
    byId("count").value =
      (found.length ? `${counted(start + 1)}–${counted(end)} of ${counted(found.length)}` : "No match") +
      (found.length < rows.length ? ` (${counted(rows.length)} in all)` : "") +
      (view.loaded ? "" : `, ${view.error ?? "loading…"}`);
    byId("previous").disabled = page === 0;
    byId("next").disabled = end >= found.length;
  };

  const open = async ({ stem, parts, title }) => {
    byId("viewer-title").textContent = title;
    byId("viewer").showModal();
    byId("search").focus();
    if (view?.stem === stem && !view.error) return;
    const mine = (view = { stem, fields: [], rows: [], page: 0, loaded: false });
    byId("search").value = "";
    showFacets();
    search(0);
    try {
      for (let part = 0; part < Number(parts); part++) {
        const data = await load(`${stem}.${part}.js`);
        if (view !== mine) return;
        add(data);
        if (part === 0) showFacets();
        if (part === 0 || part % 4 === 3) search(view.page);
      }
      mine.loaded = true;
    } catch (error) {
      mine.error = error.message;
    }
    if (view !== mine) return;
    showFacets();
    search(view.page);
  };

  for (const button of all("button.read")) button.onclick = () => open(button.dataset);
  byId("search").oninput = () => search(0);
  byId("previous").onclick = () => show(view.page - 1);
  byId("next").onclick = () => show(view.page + 1);
  byId("close").onclick = () => byId("viewer").close();
}

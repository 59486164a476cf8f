// A menu that downloads a plotly figure as SVG or PNG at a journal's column width, or its data as CSV.
// Streamlit's sanitizer removes a script that contains a less-than sign followed by a letter or a slash.
window.openFigureMenu ??= (() => {
  const COLUMN_WIDTHS_MM = { single: 89, double: 183 };
  const MM_PER_INCH = 25.4, CSS_DPI = 96, PNG_DPI = 300, MIN_HEIGHT_PIXELS = 250;
  const MARKER_SCALE = 0.75;
  // 9 CSS pixels are 6.75 pt.
  const FONT = { family: "Arial, Helvetica, sans-serif", size: 9, color: "#000" };
  // A PNG pHYs chunk: length, type, 11811 pixels per metre (300 dpi) in x and y, unit, CRC-32.
  const PHYS_CHUNK = [0, 0, 0, 9, 112, 72, 89, 115, 0, 0, 46, 35, 0, 0, 46, 35, 1, 120, 165, 63, 118];
  const PNG_HEADER_LENGTH = 33;

  // Copies traces or a layout without the private keys that plotly adds.
  const copySpec = (value) => {
    if (Array.isArray(value)) return value.map(copySpec);
    if (value?.constructor !== Object) return value;
    const entries = Object.entries(value).filter(([key]) => !key.startsWith("_"));
    return Object.fromEntries(entries.map(([key, item]) => [key, copySpec(item)]));
  };

  // Returns the figure in black on white, whatever the page's theme, and without WebGL traces.
  const buildPrintFigure = (plot) => {
    const data = copySpec(plot.data), layout = copySpec(plot.layout);
    for (const trace of data) {
      if (trace.type === "scattergl") trace.type = "scatter";
      if (typeof trace.marker?.size === "number") trace.marker.size *= MARKER_SCALE;
    }
    for (const annotation of layout.annotations ?? []) delete annotation.font?.size;
    const axis = { showline: true, linecolor: "#000", ticks: "outside", ticklen: 3 };
    const template = { layout: { xaxis: axis, yaxis: axis, annotationdefaults: { font: FONT } } };
    for (const [name, properties] of Object.entries(layout)) {
      if (!/^[xy]axis/.test(name)) continue;
      properties.showgrid = false;
      if (properties.showticklabels === false) properties.ticks = "";
      // An instruction for the mouse follows the colon in a title.
      if (properties.title?.text) properties.title.text = properties.title.text.replace(/: hover .*/, "");
    }
    return { data, layout: { ...layout, template, font: FONT, paper_bgcolor: "#fff", plot_bgcolor: "#fff" } };
  };

  const renderImage = async (plot, format, widthMm) => {
    const width = Math.round((widthMm / MM_PER_INCH) * CSS_DPI);
    const height = Math.max(Math.round((width * plot.clientHeight) / plot.clientWidth), MIN_HEIGHT_PIXELS);
    // The canvas truncates its width to an integer, so half a pixel is added.
    const scale = format === "png" ? (Math.round((widthMm / MM_PER_INCH) * PNG_DPI) + 0.5) / width : 1;
    const options = { format, width, height, scale, imageDataOnly: true };
    const image = await window.Plotly.toImage(buildPrintFigure(plot), options);
    if (format === "svg") {
      const size = `width="${widthMm}mm" height="${((widthMm * height) / width).toFixed(2)}mm"`;
      return new Blob([image.replace(/width="\d+" height="\d+"/, size)], { type: "image/svg+xml" });
    }
    const bytes = Uint8Array.from(atob(image), (character) => character.charCodeAt(0));
    const parts = [bytes.subarray(0, PNG_HEADER_LENGTH), Uint8Array.from(PHYS_CHUNK), bytes.subarray(PNG_HEADER_LENGTH)];
    return new Blob(parts, { type: "image/png" });
  };

  const ENTITIES = { "&lt;": "\x3c", "&gt;": ">", "&amp;": "&", "&#123;": "{", "&#36;": "$" };
  const toPlainText = (text) =>
    text.replace(/\x3cbr>/g, "; ").replace(/\x3c[^>]*>/g, "").replace(/&[#\w]+;/g, (code) => ENTITIES[code] ?? code);

  const formatCell = (value) => {
    if (typeof value === "number") return Number.isFinite(value) ? String(value) : "";
    // The apostrophe prevents a spreadsheet from evaluating the text as a formula.
    const text = toPlainText(String(value ?? "")).replace(/^(?=\s*[=+\-@]|[\t\r])/, "'");
    return text && `"${text.replaceAll('"', '""')}"`;
  };

  // Returns a row per plotted point: series, x, y, heatmap value and text.
  const listPoints = (plot, trace) => {
    const series = trace.meta ?? plot.data[trace.index].name ?? `series ${trace.index + 1}`;
    const getCoordinate = (letter, index) => {
      const axis = plot.layout[`${letter}axis${(trace[`${letter}axis`] ?? "").slice(1)}`];
      const value = trace[letter]?.[index] ?? index;
      const isCategorical = trace.type === "heatmap" || trace.type === "bar";
      return (isCategorical && axis?.ticktext?.[axis.tickvals.indexOf(value)]) || value;
    };
    if (trace.type === "heatmap") {
      return Array.from(trace.z).flatMap((values, row) =>
        Array.from(values, (value, column) => {
          const texts = [trace.hovertext, trace.text].find(Array.isArray);
          return [series, getCoordinate("x", column), getCoordinate("y", row), value, texts?.[row]?.[column]];
        }),
      );
    }
    const texts = [trace.hovertext, trace.text].find(Array.isArray);
    return Array.from(trace.y ?? trace.x ?? [], (value, index) =>
      value === null || Number.isNaN(value)
        ? null
        : [series, getCoordinate("x", index), trace.y ? getCoordinate("y", index) : null, null, texts?.[index]],
    ).filter(Boolean);
  };

  const serializeData = (plot) => {
    const [x, y] = ["x", "y"].map((letter) => plot.layout[`${letter}axis`]?.title?.text || letter);
    const hasSecondPanel = Boolean(plot.layout.yaxis2?.title);
    const header = ["series", x.replace(/: hover .*/, ""), hasSecondPanel ? "y" : y, "value", "text"];
    // `_fullData` holds the decoded arrays, which `data` has in base64.
    const traces = plot._fullData.filter((trace) => trace.visible === true && trace.name !== "click targets");
    const rows = traces.flatMap((trace) => listPoints(plot, trace));
    const columns = [0, 1, 2, 3, 4].filter((column) => rows.some((row) => row[column] != null));
    const lines = [header, ...rows].map((row) => `${columns.map((column) => formatCell(row[column]))}\r\n`);
    return new Blob(["\ufeff", ...lines], { type: "text/csv" });
  };

  const saveBlob = (blob, fileName) => {
    const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: fileName });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  };

  return (plot, button, fileStem) => {
    const items = ["svg", "png"].flatMap((format) =>
      Object.entries(COLUMN_WIDTHS_MM).map(([column, widthMm]) => [
        `${format === "svg" ? "SVG" : `PNG, ${PNG_DPI} dpi`}, ${column} column (${widthMm} mm)`,
        `${fileStem}_${widthMm}mm.${format}`,
        () => renderImage(plot, format, widthMm),
      ]),
    );
    items.push(["Data (CSV)", `${fileStem}.csv`, () => serializeData(plot)]);

    const menu = Object.assign(document.createElement("div"), { popover: "auto", role: "menu" });
    const page = button.closest(".stApp") ?? document.documentElement;
    const { backgroundColor, color } = getComputedStyle(page);
    menu.style.cssText = `margin: 0; padding: 4px; border: 1px solid #8a8f9866; border-radius: 8px;
      box-shadow: 0 4px 16px #0003; background: ${backgroundColor}; color: ${color}; font: 13px system-ui`;
    for (const [label, fileName, createBlob] of items) {
      const item = Object.assign(document.createElement("button"), { textContent: label, role: "menuitem" });
      item.style.cssText = `display: block; width: 100%; padding: 6px 10px; border: 0; border-radius: 4px;
        background: none; color: inherit; font: inherit; text-align: left; white-space: nowrap; cursor: pointer`;
      item.onpointerenter = () => (item.style.background = "#8a8f9833");
      item.onpointerleave = () => (item.style.background = "none");
      item.onclick = async () => {
        menu.hidePopover();
        saveBlob(await createBlob(), fileName);
      };
      menu.append(item);
    }
    menu.ontoggle = (event) => event.newState === "closed" && menu.remove();
    document.body.append(menu);
    menu.showPopover();
    const { right, bottom } = button.getBoundingClientRect();
    menu.style.left = `${Math.max(right - menu.offsetWidth, 0)}px`;
    menu.style.top = `${Math.min(bottom + 4, innerHeight - menu.offsetHeight - 4)}px`;
    menu.firstChild.focus();
  };
})();

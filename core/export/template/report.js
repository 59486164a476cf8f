for (const figure of document.querySelectorAll("figure")) {
  const plotElement = figure.querySelector(".plot");
  const { data, layout } = JSON.parse(figure.querySelector("script").textContent);
  const size = { width: plotElement.clientWidth, height: plotElement.clientHeight };
  const font = { family: "Arial, Helvetica, sans-serif", color: "#1c2229" };
  Plotly.newPlot(plotElement, data, { ...layout, ...size, font }, { displayModeBar: false });
  const button = figure.querySelector("button");
  button.onclick = () => openFigureMenu(plotElement, button, figure.dataset.name);
}

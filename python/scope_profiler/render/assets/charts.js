// Draws the plotly figures in the colors of the theme.
"use strict";

async function loadPlotly() {
  const packed = document.getElementById("plotly");
  if (packed) {
    const script = document.createElement("script");
    script.textContent = await unpack(packed);
    document.head.append(script);
  }
  if (!window.Plotly) throw new Error("plotly.js did not load; this report takes it from the network.");
}

function themedLayout(layout) {
  const [text, line, card] = ["--text", "--line", "--card"].map(themeColor);
  const axis = { gridcolor: line, linecolor: line, zeroline: false, automargin: true, ticks: "" };
  return {
    paper_bgcolor: card,
    plot_bgcolor: card,
    font: { color: text, size: 12, family: getComputedStyle(document.body).fontFamily },
    hoverlabel: { bgcolor: text, bordercolor: text, font: { color: card }, align: "left" },
    modebar: { bgcolor: card, color: themeColor("--muted"), activecolor: text },
    margin: { t: 26, r: 16, b: 48, l: 56 },
    hovermode: "closest",
    ...layout,
    xaxis: { ...axis, ...layout.xaxis },
    yaxis: { ...axis, ...layout.yaxis },
  };
}

// A frame around the row of a region, in a figure that lists its rows' `regions`.
function rowMarks({ regions = [] }, region) {
  const row = region === null ? -1 : regions.indexOf(region);
  const line = { color: themeColor("--alert"), width: 2 };
  return row < 0 ? [] : [{ type: "rect", xref: "paper", x0: 0, x1: 1, y0: row - 0.5, y1: row + 0.5, line }];
}

async function makeChart(element, plotly) {
  const json = await unpack(element.querySelector("script"));
  const select = element.querySelector("select");
  let region = null;
  const draw = async () => {
    await plotly;
    const views = JSON.parse(json.replace(/{"css":"(--[a-z-]+)"}/g, (_, name) => `"${themeColor(name)}"`));
    const view = views[select?.selectedIndex ?? 0];
    const layout = { ...themedLayout(view.layout), shapes: rowMarks(view, region) };
    const buttons = [["zoomIn2d", "zoomOut2d", "resetScale2d", "toImage"]];
    const config = { responsive: true, displaylogo: false, modeBarButtons: buttons };
    await Plotly.react(element.querySelector(".plot"), view.data, layout, config);
  };
  const redraw = () => load(element, draw);
  select?.addEventListener("change", redraw);
  document.addEventListener("theme", redraw);
  document.addEventListener("evidence", ({ detail }) => {
    region = detail.region;
    if (json.includes('"regions":')) redraw();
  });
  await draw();
}

{
  const charts = document.querySelectorAll(".chart");
  const plotly = charts.length && loadPlotly();
  for (const element of charts) load(element, () => makeChart(element, plotly));
}

const axis = {
  gridcolor: "#edf0f3", zerolinecolor: "#cfd6dd", linecolor: "#cfd6dd", automargin: true,
  exponentformat: "none", separatethousands: true,
  hoverformat: ".4~g", title: { standoff: 8 },
};
const template = {
  layout: {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#44515f" },
    margin: { l: 50, r: 10, t: 28, b: 40 },
    xaxis: axis,
    yaxis: axis,
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1.01, yanchor: "bottom", traceorder: "normal" },
    hoverlabel: { namelength: -1 },
    modebar: { bgcolor: "rgba(255,255,255,0.8)", color: "#aab4be", activecolor: "#1c2733" },
  },
};
// On a touch screen a drag must scroll the page, not zoom a plot.
const touch = matchMedia("(pointer: coarse)").matches;
const config = {
  responsive: true, scrollZoom: false, displaylogo: false, showSendToCloud: false,
  displayModeBar: touch ? false : "hover", modeBarButtonsToRemove: ["lasso2d", "select2d"],
};

const contentOf = (card) => JSON.parse(card.querySelector("script").textContent);

function draw(figure, data, layout) {
  return Plotly.react(figure, data, { template, ...layout, ...(touch && { dragmode: false }) }, config);
}

// Zooming one plot over time zooms them all.
const overTime = [];
let following = false;
async function follow(leader) {
  if (following) return;
  following = true;
  const others = overTime.filter((figure) => figure !== leader);
  const range = leader.layout.xaxis.range;
  await Promise.all(others.map((figure) => Plotly.relayout(figure, { "xaxis.range": [...range] })));
  following = false;
}

// A scene's field of view is set by its height, so a narrow one must be seen from further away.
function stepBack({ eye }, figure) {
  const factor = Math.max(1, 1.5 * figure.clientHeight / figure.clientWidth);
  for (const name of "xyz") eye[name] *= factor;
}

async function drawPlot(card) {
  const figure = card.querySelector(".figure");
  const { data, layout } = contentOf(card);
  if (layout.scene) stepBack(layout.scene.camera, figure);
  await draw(figure, data, layout);
  if (layout.meta === "over time") {
    overTime.push(figure);
    figure.on("plotly_relayout", (change) => {
      if (Object.keys(change).some((key) => key.startsWith("xaxis."))) follow(figure);
    });
  }
}

function drawSlider(card) {
  const { layouts, frames } = contentOf(card);
  const slider = card.querySelector("input");
  const show = () => {
    const frame = frames[slider.value];
    card.querySelector("output").value = frame.label;
    const figures = [...card.querySelectorAll(".figure")];
    return Promise.all(figures.map((figure, i) => draw(figure, frame.traces[i], layouts[i])));
  };
  slider.addEventListener("input", show);
  return show();
}

// One card at a time, so that the verdict can be read while the rest is drawn.
(async () => {
  for (const card of document.querySelectorAll(".plot-card, .slider-card")) {
    await new Promise((resolve) => setTimeout(resolve));
    await (card.matches(".plot-card") ? drawPlot : drawSlider)(card);
  }
  document.body.dataset.drawn = "true";
})();

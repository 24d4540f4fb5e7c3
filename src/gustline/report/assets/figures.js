// How a figure is drawn: always afresh, from its data, the page's colours and the reader's view.

const root = document.documentElement;
const colour = (name) => getComputedStyle(root).getPropertyValue(`--${name}`).trim();
const onPaper = () => root.classList.contains("paper");
// On a touch screen a drag must scroll the page, not zoom a plot.
const touch = matchMedia("(pointer: coarse)").matches;
const hasWebGl = Boolean(document.createElement("canvas").getContext("webgl"));
const config = { displayModeBar: false, scrollZoom: false, doubleClick: false, showTips: false };

function template({ ink, grid, axis, card, font }) {
  const lines = { gridcolor: grid, zerolinecolor: axis, linecolor: axis };
  const deep = { ...lines, gridcolor: axis };
  const flat = {
    ...lines, automargin: true, exponentformat: "none", separatethousands: true,
    hoverformat: ".4~g", title: { standoff: 8 },
  };
  return {
    layout: {
      font: { color: ink, ...font },
      paper_bgcolor: card, plot_bgcolor: card,
      margin: { l: 50, r: 10, t: 8, b: 40 },
      xaxis: flat, yaxis: flat, scene: { xaxis: deep, yaxis: deep, zaxis: deep },
      hoverlabel: { namelength: -1 },
    },
  };
}

// A deep copy, since Plotly writes into what it is given, with black lines in the colour `ink`.
function inked(value, ink) {
  if (value === document.body.dataset.ink) return ink;
  if (Array.isArray(value)) return value.map((entry) => inked(entry, ink));
  if (value?.constructor !== Object) return value;
  return Object.fromEntries(Object.entries(value).map(([key, entry]) => [key, inked(entry, ink)]));
}

function contentOf(card) {
  const unpack = ({ bdata }) => new Float32Array(Uint8Array.from(atob(bdata), (c) => c.charCodeAt(0)).buffer);
  return JSON.parse(card.querySelector("script").textContent, (_, value) => (value?.bdata === undefined ? value : unpack(value)));
}

const keyOf = (trace) => trace.legendgroup ?? trace.name;

// The y range that holds what is visible of the traces, as `plots.fitted` does for all of them.
function fitted(data, [start, end], axis, leastSpan) {
  const log = axis.type === "log";
  const ends = [];
  for (const { x, y, fill, mode } of data) {
    const reach = mode === "markers" ? 0 : 1; // A line also shows on its way to the next sample.
    const inView = (_, i) => {
      const near = [x[i - reach] ?? x[i], x[i], x[i + reach] ?? x[i]];
      return Math.max(...near) >= start && Math.min(...near) <= end;
    };
    const values = Float64Array.from(y).filter(inView).map((v) => (log ? Math.log10(v) : v)).filter(Number.isFinite).sort();
    const cut = fill ? Math.floor(0.05 * values.length) : 0;
    if (values.length) ends.push(values[cut], values.at(-1 - cut));
  }
  if (!ends.length) return axis.range;
  const fromZero = axis.rangemode === "tozero" && Math.min(...ends) >= 0;
  if (fromZero) ends.push(0, leastSpan);
  const [low, high] = [Math.min(...ends), Math.max(...ends)];
  const middle = (low + high) / 2;
  const half = 0.56 * Math.max(high - low, log ? 0.1 : leastSpan, 1e-4 * Math.abs(middle), 1e-9);
  return [fromZero ? 0 : middle - half, middle + half];
}

function show(axis, range) {
  Object.assign(axis, { range: [...range], autorange: false });
  if (axis.type !== "log") return;
  const [low, high] = range;
  delete axis.ticktext;
  delete axis.tickvals;
  if (high - low < 0.9) return; // Plotly's own ticks are then evenly spaced.
  axis.tickvals = [];
  for (let power = Math.floor(low); power <= high; power++) {
    for (const step of high - low < 2.6 ? [1, 2, 5] : [1]) axis.tickvals.push(step * 10 ** power);
  }
  axis.ticktext = axis.tickvals.map((tick) => tick.toLocaleString("en", { maximumSignificantDigits: 3 }));
}

class Figure {
  static all = [];
  static timeSpan = null; // shared by the plots over time

  constructor(element, source, hidden) {
    Object.assign(this, { element, source, hidden, view: {}, resets: 0 });
    Figure.all.push(this);
  }

  get overTime() { return this.source().layout.meta === "over time"; }

  // The traces and layout as the reader now sees them.
  current(look, flat) {
    const source = this.source();
    let { data, layout } = inked(flat && source.flat ? source.flat : { data: source.data, layout: source.layout }, look.ink);
    data = data.filter((trace) => !this.hidden.has(keyOf(trace)) && !this.hidden.has(trace.meta));
    layout.shapes = layout.shapes?.filter((shape) => !this.hidden.has(shape.name));
    for (const [name, range] of Object.entries(this.view)) if (layout[name]) show(layout[name], range);
    if (this.overTime) {
      layout.yaxis.fixedrange = true;
      if (Figure.timeSpan) show(layout.xaxis, Figure.timeSpan);
      if (Figure.timeSpan || this.hidden.size) {
        show(layout.yaxis, fitted(data, Figure.timeSpan ?? [-Infinity, Infinity], layout.yaxis, source.leastSpan));
      }
    }
    return { data, layout: { template: template(look), showlegend: false, ...layout } };
  }

  draw() {
    const font = { family: getComputedStyle(document.body).fontFamily, size: onPaper() ? 10 : 12 };
    const look = { ink: colour("ink"), grid: colour("grid"), axis: colour("axis"), card: colour("card"), font };
    const { data, layout } = this.current(look, onPaper() || !hasWebGl);
    const { clientWidth: width, clientHeight: height } = this.element;
    Object.assign(layout, { width, height }, touch && { dragmode: false });
    if (layout.scene) {
      // A scene's field of view is set by its height, so a narrow one must be seen from further away.
      const besideColourBar = width - 70;
      for (const name of "xyz") layout.scene.camera.eye[name] *= Math.max(1, 1.6 * height / besideColourBar);
      Object.assign(layout.scene, { uirevision: this.resets + 1 }, touch && { dragmode: false });
    }
    const drawn = Plotly.react(this.element, data, layout, config);
    if (!this.listening) this.listen();
    return drawn;
  }

  listen() {
    this.listening = true;
    this.element.on("plotly_relayout", (change) => {
      for (const name of ["xaxis", "yaxis"]) {
        const changed = Object.keys(change).some((key) => key.startsWith(`${name}.range`));
        if (changed) this.zoom(name, this.element.layout[name].range);
      }
    });
    this.element.on("plotly_doubleclick", () => setTimeout(Figure.reset));
    this.element.addEventListener("dblclick", () => this.element.layout.scene && Figure.reset());
    this.element.addEventListener("keydown", (event) => this.press(event));
  }

  zoom(name, range) {
    if (this.overTime) Figure.timeSpan = [...range];
    else this.view[name] = [...range];
    setTimeout(() => (this.overTime ? Figure.all.filter((one) => one.overTime) : [this]).forEach((one) => one.draw()));
  }

  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Escape") return Figure.reset();
    const move = { "+": [0, 0.5], "=": [0, 0.5], "-": [0, 2], ArrowLeft: [-0.25, 1], ArrowRight: [0.25, 1] }[event.key];
    if (!move) return;
    event.preventDefault();
    const [shift, factor] = move;
    const { scene, xaxis } = this.element.layout;
    if (scene) {
      const { x, y, z } = scene.camera.eye;
      const [cos, sin, far] = [Math.cos(shift), Math.sin(shift), Math.cbrt(factor)];
      const eye = { x: far * (cos * x - sin * y), y: far * (sin * x + cos * y), z: far * z };
      return Plotly.relayout(this.element, { "scene.camera.eye": eye });
    }
    const [start, end] = (this.overTime ? Figure.timeSpan : this.view.xaxis) ?? xaxis.range;
    const [middle, half] = [(start + end) / 2 + shift * (end - start), factor * (end - start) / 2];
    this.zoom("xaxis", [middle - half, middle + half]);
  }

  static reset() {
    Figure.timeSpan = null;
    for (const figure of Figure.all) {
      Object.assign(figure, { view: {}, resets: figure.resets + 1 });
      figure.draw();
    }
  }
}

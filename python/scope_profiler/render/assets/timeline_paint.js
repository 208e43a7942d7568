// Paints the timeline. Each column of pixels in a row is a stack of its regions' shares.
"use strict";

const AXIS_HEIGHT = 24;
const TEXT_HEIGHT = 14;

function channels(color) {
  const digits = color.length === 4 ? color.replace(/\w/g, "$&$&") : color;
  return [1, 3, 5].map((at) => parseInt(digits.slice(at, at + 2), 16));
}

// Stacks the layers, or blends them where one call merely ends and the next begins.
function fillColumn(column, shares, tints, blends) {
  const height = column.length / 3;
  column.fill(0);
  for (let layer = 0, low = 0; layer < tints.length; layer++) {
    if (!shares[layer]) continue;
    const high = blends ? height : Math.min(low + shares[layer] * height, height);
    for (let y = Math.floor(low); y < high; y++) {
      const part = blends ? shares[layer] : Math.min(high, y + 1) - Math.max(low, y);
      for (let at = 0; at < 3; at++) column[3 * y + at] += part * tints[layer][at];
    }
    if (!blends) low = high;
  }
}

class TimelinePainter {
  // `state` has the rows, the window `from` and `to`, and the `region`, `ranks` and `cursor` to mark.
  constructor(canvas, data, state) {
    Object.assign(this, { canvas, data, state, context: canvas.getContext("2d") });
  }

  measure() {
    const { canvas, context, state } = this;
    const font = `12px ${getComputedStyle(canvas).fontFamily}`;
    context.font = font;
    const labels = state.rows.map(({ label }) => context.measureText(label).width);
    this.left = Math.ceil(Math.min(Math.max(...labels) + 22, canvas.clientWidth / 4));
    this.width = canvas.clientWidth - this.left - 6;
    this.rowHeight = Math.max(Math.min(Math.floor(640 / state.rows.length), state.isStack ? 22 : 40), 3);
    this.gap = this.rowHeight < 6 ? 0 : this.rowHeight < 30 ? 1 : 3;
    const height = AXIS_HEIGHT + this.rowHeight * state.rows.length;
    this.scale = Math.min(Math.ceil(devicePixelRatio), 2);
    canvas.style.height = `${height}px`;
    Object.assign(canvas, { width: canvas.clientWidth * this.scale, height: height * this.scale });
    context.scale(this.scale, this.scale);
    Object.assign(context, { font, textBaseline: "middle" });
  }

  xOf(time) {
    return this.left + ((time - this.state.from) / (this.state.to - this.state.from)) * this.width;
  }

  timeAt(x) {
    return this.state.from + ((x - this.left) / this.width) * (this.state.to - this.state.from);
  }

  rowAt(y) {
    return this.state.rows[Math.floor((y - AXIS_HEIGHT) / this.rowHeight)];
  }

  // Regions of one color are one layer. MPI is on top, and all but a marked region is faint.
  layers() {
    const { colors, isMpi } = this.data;
    const keys = colors.map((color, region) => {
      const isFaint = this.state.region !== null && region !== this.state.region;
      return `${Number(isFaint)}${Number(isMpi[region])}${color}`;
    });
    const distinct = [...new Set(keys)].sort();
    const background = channels(themeColor("--card"));
    const tints = distinct.map((key) =>
      channels(key.slice(2)).map((value, at) => (value - background[at]) * (key[0] === "1" ? 0.35 : 1)));
    return { layerOf: keys.map((key) => distinct.indexOf(key)), tints, background };
  }

  // `shares` are by column and layer, and `calls` by column.
  shares(row, columns, { layerOf, tints }) {
    const { from, to } = this.state;
    const shares = new Float32Array(columns * tints.length);
    const calls = new Uint32Array(columns);
    const perTime = columns / (to - from);
    row.visit(from, to, (start, end, region, share) => {
      const [left, right] = [Math.max((start - from) * perTime, 0), Math.min((end - from) * perTime, columns)];
      for (let x = Math.floor(left); x < right; x++) {
        shares[x * tints.length + layerOf[region]] += share * (Math.min(right, x + 1) - Math.max(left, x));
        calls[x]++;
      }
    });
    return { shares, calls };
  }

  paintRow(row, top, layers) {
    const { tints, background } = layers;
    const [columns, height] = [this.width * this.scale, (this.rowHeight - this.gap) * this.scale];
    const { shares, calls } = this.shares(row, columns, layers);
    const image = new ImageData(columns, height);
    const column = new Float32Array(3 * height);
    for (let x = 0; x < columns; x++) {
      const isBorder = !this.data.bins && calls[x] <= 4;
      fillColumn(column, shares.subarray(x * tints.length), tints, isBorder);
      for (let y = 0; y < height; y++) {
        const pixel = 4 * ((height - 1 - y) * columns + x);
        for (let at = 0; at < 3; at++) image.data[pixel + at] = background[at] + column[3 * y + at];
        image.data[pixel + 3] = 255;
      }
    }
    this.context.putImageData(image, this.left * this.scale, top * this.scale);
  }

  // Names and borders, for the calls that are wide enough.
  labelCalls(row, top, colors) {
    const { context, state } = this;
    const height = this.rowHeight - this.gap;
    row.visit(state.from, state.to, (start, end, region, share, call) => {
      const [left, right] = [this.xOf(Math.max(start, state.from)), this.xOf(Math.min(end, state.to))];
      if (!call || right - left < 8) return;
      context.fillStyle = colors.card;
      if (state.isStack && end < state.to) context.fillRect(Math.round(right) - 1, top, 1, height);
      const name = this.data.names[region];
      if (height < TEXT_HEIGHT || context.measureText(name).width > right - left - 6) return;
      context.fillStyle = state.region === null || state.region === region ? "#10141a" : colors.text;
      context.fillText(name, left + 3, top + height / 2);
    });
  }

  paintAxis(colors) {
    const { context, state: { from, to } } = this;
    const rough = ((to - from) * 120) / this.width;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
    context.fillStyle = colors.muted;
    for (let tick = Math.ceil(from / step); tick * step <= to; tick++) {
      const [x, text] = [Math.round(this.xOf(tick * step)), formatTime(tick * step, step, to)];
      context.fillRect(x, 4, 1, AXIS_HEIGHT - 6);
      if (x + 4 + context.measureText(text).width < this.left + this.width) context.fillText(text, x + 4, 11);
    }
  }

  // Thin rows get a label only now and then, but each marked one gets its mark.
  paintMargin(row, index, top, colors) {
    const { context, state, rowHeight } = this;
    const isMarked = row.track.ranks.some((rank) => state.ranks.has(rank));
    context.fillStyle = colors.alert;
    if (isMarked) context.fillRect(this.left - 8, top, 4, rowHeight - this.gap);
    const { stopped } = row.track;
    if (stopped !== null && stopped >= state.from && stopped <= state.to) {
      const height = Math.max(rowHeight - this.gap, TEXT_HEIGHT); // to be found among thin rows
      context.fillStyle = colors.text;
      context.fillRect(this.xOf(stopped), top + (rowHeight - this.gap - height) / 2, 3, height);
    }
    if (index === state.cursor) {
      context.strokeStyle = colors.text;
      context.strokeRect(this.left - 0.5, top - 0.5, this.width + 1, rowHeight - this.gap + 1);
    }
    const every = rowHeight >= TEXT_HEIGHT || state.isStack ? 1 : 2 ** Math.ceil(Math.log2(24 / rowHeight));
    if (index % every) return;
    context.fillStyle = isMarked ? colors.alert : colors.text;
    context.fillText(row.label, 0, top + (rowHeight - this.gap) / 2, this.left - 12);
  }

  paint() {
    this.measure();
    if (this.width < 1) return;
    const names = ["card", "text", "muted", "alert"];
    const colors = Object.fromEntries(names.map((name) => [name, themeColor(`--${name}`)]));
    const layers = this.layers();
    const topOf = (index) => AXIS_HEIGHT + index * this.rowHeight;
    this.state.rows.forEach((row, index) => this.paintRow(row, topOf(index), layers));
    this.state.rows.forEach((row, index) => {
      if (!this.data.bins) this.labelCalls(row, topOf(index), colors);
      this.paintMargin(row, index, topOf(index), colors);
    });
    this.paintAxis(colors);
  }
}

// The rows of the timeline. Times are nanoseconds.
// A row's visit(from, to, use) calls use(start, end, region, share, call) for what it has there.
"use strict";

// Spans that do not overlap, in the order of time.
class SpanRow {
  constructor(track, label) {
    Object.assign(this, { track, label, spans: [] });
  }

  visit(from, to, use) {
    const { spans } = this;
    let [low, high] = [0, spans.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (spans[middle].end < from) low = middle + 1;
      else high = middle;
    }
    for (let at = low; at < spans.length && spans[at].start < to; at++) {
      const span = spans[at];
      use(span.start, span.end, span.region, 1, span.call ?? span);
    }
  }
}

class BinRow {
  constructor(track, { span, bins }) {
    Object.assign(this, { track, label: track.label, origin: span[0], bins });
    this.step = (span[1] - span[0]) / bins;
  }

  visit(from, to, use) {
    const first = Math.max(Math.floor((from - this.origin) / this.step), 0);
    const last = Math.min(Math.ceil((to - this.origin) / this.step), this.bins);
    for (const [region, percents] of this.track.mix) {
      for (let bin = first; bin < last; bin++) {
        const start = this.origin + bin * this.step;
        if (percents[bin]) use(start, start + this.step, region, percents[bin] / 100);
      }
    }
  }
}

function callsOf(track) {
  if (!track.unpacked) {
    const { step, length, depth, region, open } = track.calls;
    let start = 0;
    track.unpacked = step.map((by, at) => {
      start += by;
      return { start, end: start + length[at], depth: depth[at], region: region[at], isOpen: false };
    });
    for (const at of open) track.unpacked[at].isOpen = true;
  }
  return track.unpacked;
}

// What is left of each call once those inside it are cut out.
function innermostRow(track) {
  const row = new SpanRow(track, track.label);
  const stack = [];
  let now = 0;
  const advance = (until) => {
    const call = stack.at(-1);
    if (call && until > now) row.spans.push({ start: now, end: until, region: call.region, call });
    now = Math.max(now, until);
  };
  for (const call of [...callsOf(track), { start: Infinity }]) {
    for (; stack.length && stack.at(-1).end <= call.start; stack.pop()) advance(stack.at(-1).end);
    advance(call.start);
    stack.push(call);
  }
  return row;
}

function stackRows(track) {
  const rows = [];
  for (const call of callsOf(track)) {
    while (rows.length <= call.depth) rows.push(new SpanRow(track, rows.length ? "" : track.label));
    rows[call.depth].spans.push(call);
  }
  return rows;
}

// `view` is "innermost", "all", or the number of a track.
function timelineRows(data, view) {
  if (data.bins) return data.tracks.map((track) => new BinRow(track, data));
  if (view === "innermost") return data.tracks.map(innermostRow);
  return (view === "all" ? data.tracks : [data.tracks[view]]).flatMap(stackRows);
}

// With a `step`, as many digits as tell apart two times that far apart.
function formatTime(nanoseconds, step, magnitude = nanoseconds) {
  const units = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]];
  const [size, unit] = units.find(([size]) => magnitude >= size) ?? [1, "ns"];
  const finest = Math.max(step ?? nanoseconds / 100, 1);
  const digits = Math.max(Math.ceil(Math.log10(size / finest) - 1e-9), 0);
  return `${(nanoseconds / size).toFixed(digits)} ${unit}`;
}

// The call that fills most of that time, or else the regions that share it.
function describeRow(row, from, to, names) {
  const times = new Map();
  let whole = null;
  row.visit(from, to, (start, end, region, share, call) => {
    const part = (share * (Math.min(end, to) - Math.max(start, from))) / (to - from);
    times.set(region, (times.get(region) ?? 0) + part);
    if (call && part > 0.8) whole = call;
  });
  if (whole) {
    const length = whole.end - whole.start;
    const fate = whole.isOpen ? ", never ended" : "";
    return [`${names[whole.region]}: ${formatTime(length)} from ${formatTime(whole.start, length / 10)}${fate}`];
  }
  const longest = [...times].sort((a, b) => b[1] - a[1]).slice(0, 6).filter(([, part]) => part >= 0.005);
  const lines = longest.map(([region, part]) => `${names[region]}: ${Math.round(100 * part)}%`);
  return lines.length ? lines : ["no region"];
}

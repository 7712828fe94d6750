// CPU and memory over time.

import { html, svg } from './dom.js';
import * as format from './format.js';
import { muted } from './parts.js';

const minute = 60_000;
const spans = [minute, 2 * minute, 4 * minute, 10 * minute];
// A longer silence, as in a hidden tab, breaks the line.
const longestGap = 20_000;

function roundCores(peak) {
  const decade = 10 ** Math.floor(Math.log10(Math.max(peak, 0.01)));
  return [1, 2, 4, 6, 8, 10].map((step) => step * decade).find((top) => top >= peak);
}

const roundBytes = (peak) => 2 ** Math.ceil(Math.log2(Math.max(peak * 1.05, 2 ** 21)));

// machine is a cAdvisor MachineInfo, to name the capacity.
export function plots(series, machine) {
  return html('div', { class: 'plots' },
    plot('CPU', series, 'cores', roundCores, machine?.num_cores),
    plot('Memory', series, 'bytes', roundBytes, machine?.memory_capacity));
}

function plot(title, series, unit, roundUp, capacity) {
  const words = format[unit];
  const samples = series.filter((sample) => sample[unit] !== undefined);
  const last = samples.at(-1);
  const span = spans.find((length) => !last || length >= last.time - samples[0].time) ?? spans.at(-1);
  const peak = Math.max(0, ...samples.map((sample) => sample[unit]));
  const top = roundUp(Math.min(peak, capacity || Infinity));
  const point = (sample) => [100 - (100 * (last.time - sample.time)) / span, 100 - 100 * Math.min(sample[unit] / top, 1)].map((n) => n.toFixed(2));

  const labels = (axis, ...texts) => html('div', { class: axis, 'aria-hidden': 'true' }, texts.map((text) => html('span', {}, text)));
  return html('figure', { class: 'card plot' },
    html('figcaption', {}, title, ' ', last ? html('b', {}, words(last[unit])) : muted('no sample yet'), last && capacity && muted(` of ${words(capacity)}`)),
    labels('y-axis', words(top), words(top / 2), '0'),
    svg('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none', role: 'img', 'aria-label': `${title}: at most ${words(peak)} in the last ${format.duration(span)}` },
      svg('path', { class: 'grid', d: 'M0 0H100M0 50H100M0 100H100M0 0V100M50 0V100M100 0V100' }),
      stretches(samples).map((stretch) => curve(stretch.map(point)))),
    labels('x-axis', `${format.duration(span)} ago`, `${format.duration(span / 2)} ago`, 'now'));
}

function stretches(samples) {
  const all = [];
  samples.forEach((sample, i) => {
    if (i === 0 || sample.time - samples[i - 1].time > longestGap) all.push([]);
    all.at(-1).push(sample);
  });
  return all;
}

function curve(points) {
  // The repeated point makes a lone sample a dot.
  const line = `M${points[0]}L${points.join('L')}`;
  return [svg('path', { class: 'area', d: `${line}V100H${points[0][0]}Z` }), svg('path', { class: 'line', d: line })];
}

// Turns a log's bytes into lines, and shows the last of them, in bounded memory.

import { html } from './dom.js';

export const mostLines = 2000;
const longestLine = 2000;
const paintDelay = 100;

const stamped = /^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d+))?(Z|[+-]\d\d:\d\d) /;
const terminalCodes = /\x1b\[[0-9;?]*[A-Za-z]|\r$/g;

// readLines yields lists of {time, order, text} from a log with timestamps. order sorts as time does, to the nanosecond.
export async function* readLines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let partial = '';
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (partial + chunk.value).split('\n');
    // A line may never end. This much is enough to see that it is too long.
    partial = lines.pop().slice(0, 2 * longestLine);
    yield lines.slice(-mostLines).map(parse);
  }
  if (partial) yield [parse(partial)];
}

function parse(line) {
  const [stamp = '', seconds, fraction = '', zone] = stamped.exec(line) ?? [];
  const whole = line.slice(stamp.length).replace(terminalCodes, '');
  const text = whole.length > longestLine ? `${whole.slice(0, longestLine)}… (cut)` : whole;
  const time = stamp && new Date(seconds + zone);
  return { time, order: time && time.toISOString() + fraction.padEnd(9, '0'), text };
}

export class LineView {
  #box;
  #waiting = [];
  #timer = null;

  constructor(box) {
    this.#box = box;
  }

  clear() {
    this.#waiting = [];
    this.#box.replaceChildren();
  }

  // A line with no time is the page's own remark.
  add(lines) {
    this.#waiting = this.#waiting.concat(lines).slice(-mostLines);
    this.#timer ??= setTimeout(() => this.#paint(), paintDelay);
  }

  #paint() {
    const box = this.#box;
    const atEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 20;
    box.append(...this.#waiting.map(({ time, text }) =>
      html('div', { class: !time && 'muted' }, time && html('time', {}, time.toTimeString().slice(0, 8), ' '), text)));
    while (box.childElementCount > mostLines) box.firstChild.remove();
    if (atEnd) box.scrollTop = box.scrollHeight;
    this.#waiting = [];
    this.#timer = null;
  }
}

// Follows the log of the chosen container, across its restarts and lost connections.

import { pause, Refused, request } from './api.js';
import { byId, html, render } from './dom.js';
import { LineView, mostLines, readLines } from './loglines.js';
import { statusesOf } from './pods.js';

const retryDelay = 2000;

const choice = byId('log-container');
const previous = byId('log-previous');
const view = new LineView(byId('log-lines'));
const say = (text) => render(byId('log-state'), text);

let pod = null;
// The pod, container and choice of run that the lines belong to.
let subject = '';
// The run being read: its container ID, the order of its last line, and the way to stop reading.
let run = null;

choice.addEventListener('change', () => showLog(pod));
previous.addEventListener('change', () => showLog(pod));

// pauseLog keeps the lines. The next showLog goes on after them.
export function pauseLog() {
  run?.reading.abort();
}

// showLog takes the pod's latest status, or nothing to close the log.
export function showLog(latest) {
  const another = latest?.metadata.uid !== pod?.metadata.uid;
  pod = latest;
  byId('log').hidden = !pod;
  const statuses = pod ? statusesOf(pod) : [];
  render(choice, statuses.map(({ name }) => html('option', { 'data-key': name }, name)));
  if (another) {
    previous.checked = false;
    choice.value = (statuses.find((status) => status.containerID && !status.ready) ?? pod?.status.containerStatuses?.[0])?.name ?? '';
  }
  const status = statuses.find(({ name }) => name === choice.value);
  const wanted = `${pod?.metadata.uid} ${choice.value} ${previous.checked}`;
  if (wanted !== subject) {
    pauseLog();
    view.clear();
    say('Connecting');
    [subject, run] = [wanted, null];
  }
  const id = previous.checked ? status?.lastState?.terminated?.containerID : status?.containerID;
  if (!id) {
    say(previous.checked ? 'There is no earlier run.' : 'It has not run yet.');
  } else if (id !== run?.id || run.reading.signal.aborted) {
    pauseLog();
    if (run && id !== run.id) view.add([{ text: '— the container was restarted —' }]);
    run = { id, last: id === run?.id ? run.last : '', reading: new AbortController() };
    follow(run, address(status.name));
  }
}

function address(container) {
  const path = [pod.metadata.namespace, pod.metadata.name, container].map(encodeURIComponent).join('/');
  return `containerLogs/${path}?timestamps=true&tail=${mostLines / 4}&${previous.checked ? 'previous' : 'follow'}=true`;
}

async function follow(own, path) {
  const { signal } = own.reading;
  while (!signal.aborted) {
    try {
      await read(own, path);
      // An agent that stops ends the stream in the same way as a container that does.
      if (previous.checked || !statusesOf(pod).some((status) => status.containerID === own.id && status.state.running)) {
        say(own.last ? 'This run has ended.' : 'This run printed nothing.');
        return;
      }
    } catch (error) {
      if (signal.aborted) return;
      say(error instanceof Refused ? error.message : 'The connection was lost. Trying again.');
      if (error.status === 404) return;
    }
    await pause(retryDelay, signal);
  }
}

async function read(own, path) {
  const { signal } = own.reading;
  const response = await request(path, signal);
  say(previous.checked ? '' : 'Live');
  const seen = own.last;
  for await (const lines of readLines(response)) {
    signal.throwIfAborted();
    const fresh = seen ? lines.filter(({ order }) => order > seen) : lines;
    own.last = fresh.at(-1)?.order || own.last;
    view.add(fresh);
  }
  signal.throwIfAborted();
}

// The view of one pod, around its log.

import { html } from './dom.js';
import { podEventList } from './events.js';
import { age, ago } from './format.js';
import { badge, detail, muted, note, section, table } from './parts.js';
import { plots } from './plot.js';
import { stateOf, statusesOf, toneOf } from './pods.js';

// pod is undefined if there is none of that name.
export function podStatus(name, pod) {
  const state = pod && stateOf(pod);
  return [
    html('a', { href: '#', id: 'back' }, '← All pods'),
    html('div', { class: 'title' }, html('h2', { id: 'pod-name', tabindex: '-1' }, name), pod && badge(state.tone, state.word)),
    !pod && note('There is no such pod now. It may have been removed or replaced.'),
    pod && [facts(pod, state), containers(pod)],
  ];
}

export function podHistory(pod, { usage, events, access }) {
  const own = ({ involvedObject: about }) => about.kind === 'Pod' && about.namespace === pod.metadata.namespace && about.name === pod.metadata.name;
  return [
    usage.of(pod).length > 0 && section('pod-usage', 'Resource use', plots(usage.of(pod))),
    access === 'admin' && podEventList(events.filter(own)),
  ];
}

function facts({ metadata, status }, { message }) {
  const owner = metadata.ownerReferences?.[0];
  const labels = Object.entries(metadata.labels ?? {}).map(([key, value]) => html('code', { class: 'label' }, `${key}=${value}`));
  const all = {
    Why: message,
    Phase: status.phase,
    Address: status.podIP,
    Age: age(metadata.creationTimestamp),
    Owner: owner && `${owner.kind} ${owner.name}`,
    Labels: labels.length > 0 && labels,
  };
  return html('dl', { class: 'card' }, Object.entries(all).map(([term, value]) =>
    value && [html('dt', { 'data-key': term }, term), html('dd', { 'data-key': term }, value)]));
}

const ending = ({ reason, exitCode, finishedAt, message }) => [`${reason || 'Ended'} with code ${exitCode}, ${ago(finishedAt)}`, message && `: ${message}`];

function containerState({ state: { running, terminated, waiting }, ready }) {
  if (running) return { tone: ready ? 'good' : 'busy', word: ready ? 'Ready' : 'Not ready', text: `Started ${ago(running.startedAt)}` };
  if (terminated) return { tone: terminated.exitCode === 0 ? 'idle' : 'bad', word: terminated.reason || 'Ended', text: ending(terminated) };
  const word = waiting?.reason ?? 'Pending';
  return { tone: toneOf(word), word, text: waiting?.message };
}

function containers(pod) {
  const columns = [{ title: 'Container', kind: 'name' }, { title: 'State', kind: 'state' }, { title: 'Detail', kind: 'text' }, { title: 'Restarts', kind: 'figure' }];
  return section('containers', 'Containers', table(columns, statusesOf(pod).map((status) => {
    const { tone, word, text } = containerState(status);
    const before = status.lastState?.terminated;
    return {
      key: status.name,
      cells: [
        [status.name, pod.status.initContainerStatuses?.includes(status) && muted(' (init)'), detail(status.image)],
        badge(tone, word),
        [text, detail(before && ['Last run: ', ending(before)])],
        status.restartCount,
      ],
    };
  })));
}

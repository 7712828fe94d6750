// The newest events. Each list takes them oldest first.

import { ago, qualified } from './format.js';
import { badge, muted, note, section, table } from './parts.js';
import { podLink } from './pods.js';

const shown = 30;

export function eventList(events, pods) {
  const present = new Set(pods.map((pod) => qualified(pod.metadata)));
  const subject = (about) => (about.kind === 'Pod' && present.has(qualified(about)) ? podLink(about) : [muted(`${about.kind} `), qualified(about)]);
  return list('events', events, 'About', subject);
}

export const podEventList = (events) => list('pod-events', events, 'Container', ({ fieldPath }) => /{(.*)}/.exec(fieldPath)?.[1] ?? muted('whole pod'));

function list(key, events, title, subject) {
  if (events.length === 0) return section(key, 'Events', note('None since the agent started.'));
  const columns = [{ title, kind: 'name' }, { title: 'Reason', kind: 'state' }, { title: 'Message', kind: 'text' }, { title: 'Last seen', kind: 'figure' }];
  return section(key, ['Events ', events.length > shown && muted(`the last ${shown} of ${events.length}`)],
    table(columns, events.slice(-shown).reverse().map((event) => ({
      key: qualified(event.metadata),
      cells: [
        subject(event.involvedObject),
        badge(event.type === 'Warning' ? 'busy' : 'idle', event.reason),
        [event.message, event.count > 1 && muted(` ×${event.count}`)],
        ago(event.lastTimestamp),
      ],
    }))));
}

// The last minutes of CPU and memory use, gathered from /stats/summary.

const kept = 600_000;

export class Usage {
  nodeName = '';
  // A series is a list of {time, cores, bytes}, oldest first. Either figure may be undefined.
  node = [];
  #pods = new Map();

  add(summary) {
    this.nodeName = summary.node.nodeName;
    this.node = extended(this.node, summary.node);
    this.#pods = new Map((summary.pods ?? []).map((pod) => [pod.podRef.uid, extended(this.#pods.get(pod.podRef.uid) ?? [], pod)]));
  }

  of(pod) {
    return this.#pods.get(pod.metadata.uid) ?? [];
  }
}

function extended(series, { cpu, memory }) {
  const time = Date.parse(cpu?.time ?? memory?.time);
  if (Number.isNaN(time)) return series;
  const cores = cpu?.usageNanoCores === undefined ? undefined : cpu.usageNanoCores / 1e9;
  return [...series.filter((old) => old.time < time && old.time >= time - kept), { time, cores, bytes: memory?.workingSetBytes }];
}

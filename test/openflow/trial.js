import {bridgeOf, DIALECTS, load} from './bridges.js';
import {ask, compare} from './compare.js';

/** Loads a set {level, contents, probes} into the bridges of `setup`, traces its probes, and dumps it in each dialect. */
export async function play(ovs, setup, {level, contents, probes}, dialects = DIALECTS) {
  for (const [at, {name}] of setup.plan.entries()) load(ovs, name, contents[at]);
  const readings = [];
  for (const dialect of dialects.filter(each => each.level >= level)) {
    const dumps = [];
    for (const {name} of setup.plan) dumps.push(await dialect.dump(ovs, name));
    readings.push({dialect, dumps});
  }
  const traces = [];
  for (const probe of probes) traces.push(await ask(ovs, probe));
  return {setup, probes, traces, readings};
}

function kindsIn({lookups, events}) {
  const has = kind => events.some(event => event.kind === kind);
  return {
    packets: 1,
    lookups: lookups.length,
    dropped: has('drop'),
    recirculated: lookups.some(({how}) => how === 'ct'),
    grouped: lookups.some(({bucket}) => bucket),
    conjunctive: lookups.some(({clauses}) => clauses),
    patched: has('patch'),
    tunnelled: events.some(({kind, port}) => kind === 'output' && port.isTunnel),
    limited: events.some(({reason}) => reason === 'limit'),
  };
}

/** Why a difference is none: either of two flows may win, the trace ends at the controller, or at a limit that is not modelled. */
function excuseFor({events}, {text}) {
  const doubt = events.find(({about}) => about === 'overlap' || about === 'pause');
  return doubt?.about ?? (text.includes('over 64 kB of actions') && 'oversize');
}

/** Adds to `tally`, and returns the disagreements. `edit` changes the dumps before they are read. */
export function judge({setup, probes, traces, readings}, tally = {}, edit = text => text) {
  const count = (name, more) => Object.assign(tally, {[name]: (tally[name] ?? 0) + Number(more)});
  return readings.flatMap(({dialect, dumps}, reading) => {
    const bridges = setup.plan.map((bridge, at) => bridgeOf(bridge, ...dumps[at].map(edit)));
    return probes.flatMap((probe, at) => {
      const result = compare(setup, bridges, probe, traces[at], dialect);
      count('comparisons', 1);
      if (reading === 0) for (const [name, more] of Object.entries(kindsIn(result))) count(name, more);
      if (!result.difference) return [];
      const excuse = excuseFor(result, traces[at]);
      if (excuse) {
        count(excuse, reading === 0);
        return [];
      }
      return `${dialect.name}: in_port=${probe.port},${probe.flow} ${result.difference}\n${traces[at].text.slice(0, 20_000)}`;
    });
  });
}

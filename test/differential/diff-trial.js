import {causesOf} from '../../src/analysis/diff/causes.ts';
import {Comparison} from '../../src/analysis/diff/compare.ts';
import {Counterparts} from '../../src/analysis/diff/counterparts.ts';
import {spread} from '../../src/analysis/diff/dice.ts';
import {startsOf} from '../../src/analysis/diff/probe.ts';
import {sidesOf} from '../../src/analysis/diff/sides.ts';
import {behaviourOf, walksOf} from '../../src/analysis/diff/ways.ts';
import {lastWalkOf} from '../../src/dataplane/journey.ts';
import {faultIn} from '../../src/view/diff.ts';
import {readRouter} from './compare.js';
import {planEdit} from './edits.js';
import {OWN_TTL} from './network.js';
import {playTrial} from './trial.js';

const FLOWS = 150;
const CHECKED_OF_A_CAUSE = 4;

/** The silencer is no part of the router, and would drop the probes of the router itself for their TTL. */
const clusterOf = async log => {
  const {node} = await readRouter(
    log.replace(new RegExp(String.raw`^\s*ip6? (ttl|hoplimit) != ${OWN_TTL} drop.*\n`, 'gm'), ''),
  );
  return {nodes: new Map([['router', node]]), objects: {pods: [], services: [], nodes: []}};
};

/** What a client and a server can tell: where the request comes out and how it looks, if the answer gets back as it should. */
function fateOf([{sent, seen}, answer]) {
  if (!seen) return 'fails';
  if (answer && (!answer.seen || answer.seen.src !== sent.dst || answer.seen.sport !== sent.dport)) return 'fails';
  return `${seen.interface} ${seen.src} ${seen.sport} ${seen.dst} ${seen.dport}`;
}

/** The model states that it does not follow a clash of entries across zones. */
const mayClash = way => walksOf(way).some(({missedEntry}) => missedEntry?.mayClash);

/** The same for a way that diff reports. A next hop does not show on a TUN device. */
function agrees(way, exchange, {bridge, tunnel}) {
  const [{seen}, answer] = exchange;
  const {ending} = lastWalkOf(way.request);
  if (ending.kind === 'dropped') return !seen;
  if (mayClash(way)) return true;
  const isAnsweredElsewhere =
    ending.envelope && (ending.interface !== 'wan0' || ending.envelope.outer.src !== tunnel.local);
  // The bridge has no such neighbour, which no dump can tell.
  if (bridge && ending.interface === 'eth1') return true;
  const {src, sport, dst, dport} = way.header;
  const isSame = seen?.src === src && seen.dst === dst && seen.dport === dport && seen.sport === (sport ?? seen.sport);
  if (!isSame || seen.interface !== (ending.interface ?? null)) return false;
  return (
    !answer ||
    isAnsweredElsewhere ||
    way.failure === 'request' ||
    (way.failure === 'reply') === (fateOf(exchange) === 'fails')
  );
}

/** False for one that the trial cannot send. Its tunnel packets all come in by wan0. */
function flowOf({header, interface: entrance, envelope}, {bridge, tuns, tunnel}) {
  const devices = [null, ...tuns, ...(bridge?.relays.map(({port}) => port) ?? [])];
  if (!(envelope ? entrance === 'wan0' && envelope.outer.dst === tunnel.local : devices.includes(entrance)))
    return false;
  const device = envelope ? tunnel.device : entrance;
  const {protocol, src, dst, sport, dport, tos} = header;
  return {protocol, src, dst, sport, dport, tos, interface: device, ttl: device ? 64 : OWN_TTL};
}

const probeOf = (node, {protocol, src, dst, sport, dport, tos, interface: device}) => ({
  ...{when: 0, node, protocol, src, dst, dport, tos},
  sport: sport ?? undefined,
  interface: device ?? undefined,
});

/** Edits a random router, and holds what diff says of the two against what the kernel does with each. */
export async function playEdit(seed, spoil = log => log) {
  const trials = planEdit(seed, FLOWS);
  const flows = trials[0].flows.map(flow => ({...flow, ttl: flow.interface ? 64 : OWN_TTL}));
  const play = some => Promise.all(trials.map(trial => playTrial({...trial, flows: some})));
  const played = await play(flows);
  const sides = sidesOf(await Promise.all(played.map(({log}, when) => clusterOf(when ? spoil(log) : log))));
  const comparison = new Comparison(sides, faultIn);
  const cases = comparison.run();

  const claims = causesOf(cases)
    .flatMap(({cases, lesser}) => [cases, ...lesser])
    .flatMap(alike =>
      spread(
        alike.filter(({kind, sides}) => kind !== 'may-break' && flowOf(sides[0].start.arrival, trials[0])),
        CHECKED_OF_A_CAUSE,
      ),
    );
  const claimed = claims.map(({sides}) => flowOf(sides[0].start.arrival, trials[0]));
  const replayed = claims.length > 0 ? await play(claimed) : [];
  const untrue = claims.flatMap(({kind, sides}, at) => {
    const exchanges = replayed.map(({exchanges}) => exchanges[at]);
    const isTrue = sides.every(({ways}, when) => ways.some(way => agrees(way, exchanges[when], trials[0])));
    return isTrue ? [] : `seed ${seed}: ${kind} is not so for ${JSON.stringify(claimed[at])}: ${exchanges.map(fateOf)}`;
  });

  // Where the kernel picks among addresses, two runs differ by themselves.
  const isByChance = flow =>
    startsOf(new Counterparts(sides), probeOf(sides.pairs[0][0], flow))?.some(
      (start, when) => behaviourOf(sides.topologies[when], start, faultIn).ways.length > 1,
    );
  const differing = flows.filter(
    (flow, at) => fateOf(played[0].exchanges[at]) !== fateOf(played[1].exchanges[at]) && !isByChance(flow),
  );
  const told = new Set(cases.flatMap(({kind, lines}) => lines.map(({line}) => `${kind} ${line.key}`)));
  const missed = differing.flatMap(flow => {
    const own = comparison.examine(probeOf(sides.pairs[0][0], flow));
    if (own?.lines.some(({line}) => told.has(`${own.kind} ${line.key}`))) return [];
    const fates = played.map(({exchanges}) => fateOf(exchanges[flows.indexOf(flow)]));
    return `seed ${seed}: ${own ? `no probe found ${own.kind} by ${own.lines[0]?.line.key}` : 'no difference is seen'} for ${JSON.stringify(flow)}: ${fates}`;
  });
  const tally = {
    claims: claims.length,
    differing: differing.length,
    found: differing.length - missed.length,
    editsThatMatter: Number(differing.length > 0),
    editsNoticed: Number(differing.length > 0 && cases.length > 0),
    editsOnlyDiffNoticed: Number(differing.length === 0 && claims.length > 0),
  };
  return {tally, untrue, missed};
}

import {type Address, inRange, parseEndpoint, parsePrefix} from '../base/address.ts';
import {type Predicate, parseExpression} from '../base/expression.ts';
import {UserError} from '../base/problem.ts';
import {protocolName} from '../base/protocols.ts';
import {suggest} from '../base/suggest.ts';
import type {Summary} from '../correlate/traffic.ts';
import {CATALOGUE} from '../findings/catalogue.ts';
import {diagnose} from '../findings/diagnose.ts';
import type {Kind, Survey} from './survey.ts';

export type Candidate = {readonly summary: Summary; readonly kind: Kind};

type Term = Predicate<Candidate>;

const OUTCOMES = ['answered', 'refused', 'lost', 'stalled', 'reset', 'unknown'];
const PROTOCOLS = ['tcp', 'udp', 'sctp', 'icmp'];

function unknown(what: string, typed: string, names: readonly string[]): never {
  const near = suggest(typed, names);
  throw new UserError(`the filter names no known ${what}: "${typed}"${near ? `. Did you mean "${near}"?` : ''}`);
}

/** For a term that does not look at the client's port, in which alone the connections of one kind differ. */
function perKind(term: Term): Term {
  const known = new Map<Kind, boolean | undefined>();
  return candidate => {
    if (!known.has(candidate.kind)) known.set(candidate.kind, term(candidate));
    return known.get(candidate.kind);
  };
}

/** Matches either end at any point, before and after NAT, inside a tunnel and outside. A port that is given must fit too. */
function anyEnd(survey: Survey, isAddress: (address: Address) => boolean, wanted?: number): Term {
  const fits = (address: Address, port: number | null): boolean => (wanted ?? port) === port && isAddress(address);
  const term: Term = ({summary: {id, client, server}, kind: {final}}) => {
    // Ends that only the dumps show come first.
    const {src, sport, dst, dport} = survey.endsOf(id);
    if (fits(src, sport) || fits(dst, dport) || fits(final.src, null) || fits(final.dst, final.dport)) return true;
    return [client.first, client.widest, server.first].some(packet => survey.scene.traffic.hasEnd(packet, fits));
  };
  return wanted === undefined ? perKind(term) : term;
}

const calledBy =
  (typed: string) =>
  ({name, namespace}: {name: string; namespace?: string}): boolean =>
    [name, `${namespace}/${name}`, `${name}.${namespace}`].includes(typed);

function address(survey: Survey, value: string): Term {
  const [prefix, endpoint] = [parsePrefix(value), parseEndpoint(value)];
  if (endpoint) return anyEnd(survey, one => one === endpoint.address, endpoint.port ?? undefined);
  if (prefix) return anyEnd(survey, one => inRange(prefix, one));
  throw new UserError(`the filter has "${value}" where an address or a range should be`);
}

const TERMS: Record<string, (survey: Survey, value: string) => Term> = {
  host: address,
  net: address,
  port(survey, value) {
    if (!/^\d+$/.test(value) || Number(value) > 0xffff)
      throw new UserError(`the filter has "${value}" where a port number should be`);
    return anyEnd(survey, () => true, Number(value));
  },
  pod(survey, value) {
    const {pods} = survey.scene.topology.cluster.objects;
    const exact = pods.filter(calledBy(value));
    const addresses = new Set(
      (exact.length > 0 ? exact : pods.filter(({name}) => name.startsWith(`${value}-`))).flatMap(pod => pod.addresses),
    );
    if (addresses.size === 0)
      unknown(
        'pod',
        value,
        pods.map(({name}) => name),
      );
    return anyEnd(survey, one => addresses.has(one));
  },
  service(survey, value) {
    const {services} = survey.scene.topology.cluster.objects;
    const named = services.filter(calledBy(value));
    if (named.length === 0)
      unknown(
        'Service',
        value,
        services.map(({name}) => name),
      );
    const headless = new Set(
      named.flatMap(({clusterIps, backends}) =>
        clusterIps.length > 0 ? [] : (backends ?? []).map(one => one.address),
      ),
    );
    return perKind(({summary, kind}) => {
      const {original} = kind.outline;
      const match = survey.scene.topology.serviceAt(summary.protocol, original);
      return match ? named.includes(match.service) : headless.has(original.dst);
    });
  },
  node(survey, value) {
    const nodes = [
      ...survey.scene.topology.cluster.nodes.keys(),
      ...survey.scene.traffic.points.map(point => point.node),
    ];
    if (!nodes.includes(value)) unknown('node', value, nodes);
    return ({kind}) => kind.outline.nodes.includes(value) || survey.scene.topology.homeOf(kind.final.dst) === value;
  },
  outcome: (_, value) =>
    OUTCOMES.includes(value) ? ({kind}) => kind.outcome === value : unknown('outcome', value, OUTCOMES),
  finding(survey, value) {
    const notes = CATALOGUE.filter(({code, noteOn, besideFault}) => code === value && (noteOn || besideFault));
    const isNoted = (id: number): boolean =>
      diagnose(survey.connection(id), notes).some(({definition}) => definition === notes[0]);
    return ({summary, kind}) => kind.codes.some(code => code === value) || (notes.length > 0 && isNoted(summary.id));
  },
};

/** A word on its own is whatever it can be. */
function bare(survey: Survey, word: string): Term {
  if (word === 'fault') return ({kind}) => kind.hasFault;
  if (PROTOCOLS.includes(word)) return ({summary}) => protocolName(summary.protocol) === word;
  if (OUTCOMES.includes(word)) return TERMS.outcome(survey, word);
  if (/^\d+$/.test(word)) return TERMS.port(survey, word);
  if (/^[\d.]+([:/]\d*)?$|:/.test(word)) return address(survey, word);
  const terms = ['service', 'pod', 'node'].flatMap(name => {
    try {
      return [TERMS[name](survey, word)];
    } catch (error) {
      if (error instanceof UserError) return [];
      throw error;
    }
  });
  if (terms.length > 0) return candidate => terms.some(term => term(candidate));
  const {nodes, objects} = survey.scene.topology.cluster;
  const words = [...Object.keys(TERMS), 'fault', ...PROTOCOLS, ...OUTCOMES, ...nodes.keys()];
  return unknown('word, pod, Service or node', word, [
    ...words,
    ...[...objects.services, ...objects.pods].map(({name}) => name),
  ]);
}

export function parseFilter(survey: Survey, expression: string): Term {
  if (expression.trim() === '') return () => true;
  return parseExpression(expression.replaceAll('=', ' '), words => {
    const word = words.shift() as string;
    const keyword = word === 'svc' ? 'service' : word;
    if (!Object.hasOwn(TERMS, keyword)) return bare(survey, word);
    const value = words.shift();
    if (value === undefined) throw new UserError(`the filter ends after "${word}"`);
    return TERMS[keyword](survey, value);
  });
}

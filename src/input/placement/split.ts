// Parts what was taken for one node into several, where its pieces cannot be of one.
import {groupBy} from '../../base/maps.ts';
import type {ReportProblem} from '../../base/problem.ts';
import {Firmness, kindOf, type Member, type Site} from './site.ts';
import {Traits} from './traits.ts';
import {isPlainName} from './words.ts';

/** Members that stay together. */
type Unit = {readonly members: Member[]; readonly traits: Traits};

const unitOf = (members: Member[]): Unit => ({members, traits: new Traits(members)});

export function splitSite(site: Site, report: ReportProblem): Site[] {
  const files = [...groupBy(site.members, ({piece}) => piece.input).values()];
  const isSettled = ([{piece, name}, second]: readonly Member[]): boolean =>
    piece.input.given !== undefined ||
    (site.firmness === Firmness.Named && !second && (!piece.dump || isPlainName(name.label)));
  const [settled, loose] = [files.filter(isSettled).flat(), files.filter(file => !isSettled(file))];
  if (loose.length === 0 || site.members.length === 1) return [site];
  const pasted = new Set(files.filter(file => file.length > 1).flat());
  const blockOf = ({piece}: Member): string => `${piece.input.file} ${piece.section?.block}`;
  const blocks = groupBy(loose.flat(), each =>
    pasted.has(each) ? blockOf(each) : each.name.label || each.piece.input,
  );
  const groups = [...blocks.values()].flatMap(runsOf);
  const base = {members: settled, traits: new Traits(settled.filter(({piece}) => piece.dump))};
  const units = [base, ...groups.map(unitOf)];
  const {hosts, why} = distinctHosts(units);
  if (!why) return [site];

  const undecided: Member[] = [];
  for (const {members, traits} of units.filter(unit => !hosts.includes(unit))) {
    const fitting = hosts.filter(host => !traits.differsFrom(host.traits));
    const [best, second] = fitting
      .map(host => ({host, score: traits.agreementWith(host.traits)}))
      .sort((a, b) => b.score - a.score);
    (best && best.score !== second?.score ? best.host.members : undecided).push(...members);
  }
  const parts = [...hosts.map(({members}) => members), undecided].filter(members => members.length > 0);
  const keeper =
    parts.find(members => members.includes(settled[0])) ?? (site.firmness === Firmness.Unnamed ? undefined : parts[0]);
  const stem = site.firmness === Firmness.Unnamed ? 'node' : site.name;
  return parts.flatMap((members, index) => {
    if (members === keeper && members !== undecided) return {...site, members};
    const [{name}] = members;
    const isPaste = pasted.has(members[0]);
    const cure = `to name its node, ${isPaste ? 'write "On NODE:" above each part' : 'give it as NODE=FILE'}`;
    if (members !== undecided) {
      for (const member of members) member.reason = `it is of another host than the rest, as ${why}; ${cure}`;
      return {name: (!isPaste && name.label) || `${stem}-${index + 1}`, firmness: Firmness.Label, members};
    }
    const message = `nothing tells which node it is from; ${cure}`;
    for (const member of members.filter(each => !settled.includes(each))) {
      const {input, section, dump} = Object.assign(member, {reason: message}).piece;
      if (dump) report({file: input.file, line: section?.excerpt.firstLine, message});
    }
    const rest = members === keeper ? site : {name: `${stem}-unknown`, firmness: Firmness.Label};
    return splitSite({...rest, members}, report);
  });
}

/** The first unit that differs from all before it taken together, and with it as many as differ from each other. */
function distinctHosts(units: readonly Unit[]): {hosts: Unit[]; why?: string} {
  const earlier = new Traits([]);
  for (const unit of units) {
    const why = unit.traits.differsFrom(earlier);
    const hosts = [unit];
    if (why)
      for (const other of units) if (hosts.every(host => other.traits.differsFrom(host.traits))) hosts.push(other);
    if (hosts.length > 1) return {hosts: units.filter(each => hosts.includes(each)), why};
    earlier.add(unit.traits);
  }
  return {hosts: []};
}

/** What has one label, or no prose parts, is of one host. If it cannot be, the next begins where a command is repeated. */
function runsOf(block: Member[]): Member[][] {
  const singles = block.map(member => [member]);
  if (block.length === 1 || !distinctHosts(singles.map(unitOf)).why) return [block];
  const runs: Member[][] = [[]];
  for (const member of block) {
    if (runs.at(-1)?.some(other => kindOf(other) === kindOf(member))) runs.push([]);
    runs.at(-1)?.push(member);
  }
  const goesHostByHost = runs.length > 1 && runs[0].length > 1 && runs.every(run => runsOf(run).length === 1);
  return goesHostByHost ? runs : singles;
}

import {formatPlace} from '../base/place.ts';
import type {Case} from './case.ts';
import {natOf} from './fit.ts';
import {endOf} from './headers.ts';
import type {Change} from './rewrites.ts';

/** What the evidence leaves open about a connection, each with what would settle it. */
export const openQuestions = (known: Case, changes: readonly Change[]): string[] => [
  ...aboutChoices(known, changes),
  ...aboutMissingRules(known, changes),
  ...aboutOrigin(known),
];

function aboutChoices({opening}: Case, changes: readonly Change[]): string[] {
  const open: string[] = [];
  for (const {node, undecided, walk, before, allowed} of opening.visits) {
    if (undecided) {
      const servers = [...new Set(undecided.map(step => endOf(step.after, 'dst')))];
      open.push(
        `${node} sends ${endOf(before, 'dst')} to one of ${servers.length} endpoints (${servers.slice(0, 3).join(', ')}${servers.length > 3 ? ', …' : ''}), and no capture shows which. \`conntrack -L\` there would.`,
      );
    }
    for (const {side, step} of changes.filter(({rewrite}) => rewrite.node === node && rewrite.rule)) {
      const other = allowed
        .map(one => natOf(one, side))
        .find(one => one && step && one.place.line !== step.place.line && one.after[side] === step.after[side]);
      if (other)
        open.push(
          `The rule at ${formatPlace(other.place)} would give the same result, and the dumps of ${node} do not rule it out. All of \`iptables-save -c\` would.`,
        );
      open.push(...(walk.doubted ?? []).filter(text => !open.includes(text)));
    }
  }
  return open;
}

function aboutMissingRules({site}: Case, changes: readonly Change[]): string[] {
  const open: string[] = [];
  const ruleless = changes
    .filter(({rewrite, moved, before}) => !rewrite.rule && !moved && !before)
    .map(({rewrite}) => rewrite.node);
  for (const node of new Set(ruleless)) {
    const {rules, ipvs} = site.layout.stateOf(node);
    const commands = [
      !rules.tables.some(({backend}) => backend === 'nftables') && 'nft list ruleset',
      !ipvs && 'ipvsadm -Ln',
      'iptables-legacy-save',
    ];
    if (rules.tables.length > 0)
      open.push(
        `The rule may be in \`${commands.filter(Boolean).join('` or `')}\` on ${node}. NAT by an eBPF program is in no dump.`,
      );
  }
  return open;
}

function aboutOrigin({site, original, request: [first]}: Case): string[] {
  if (first?.direction !== 'out' || first.dst !== original.dst) return [];
  const {name, conntrack} = site.layout.stateOf(first.point.node);
  const fromNodeToPod = site.layout.owner(first.src) === name && site.names.podAt(first.dst);
  if (!fromNodeToPod || conntrack) return [];
  return [
    `It was first seen leaving ${name}, after any NAT there. \`conntrack -L\` on that node would show what the client called.`,
  ];
}

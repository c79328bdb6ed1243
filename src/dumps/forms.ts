// Every form of output that hopline knows, and how its lines become a dump.
import {CILIUM_JSON} from './cilium/dialects.ts';
import {containerTables} from './containers/tables.ts';
import {startsWithAny} from './dialect.ts';
import {DIALECTS} from './dialects.ts';
import {type Dump, type Excerpt, jsonDump, placeOf} from './dump.ts';
import {IPSET_LIST, IPSET_SAVE} from './ipset/dump.ts';
import {isCommandLine} from './iptables/commands.ts';
import {LISTING} from './iptables/listing.ts';
import {SAVE} from './iptables/save.ts';
import {kubeDescribe} from './kube/describe.ts';
import type {KubeDialect} from './kube/kube-dialect.ts';
import {kubeTable} from './kube/table.ts';
import {kubeYaml} from './kube/yaml.ts';
import {NFT} from './nft/dump.ts';
import {OVN_LISTINGS, RECORDS, readListing, readRecords} from './ovn/dump.ts';
import {vsctlList} from './ovs/vsctl.ts';
import type {Framing} from './paste/framing.ts';
import {isElision, isNoise, isProse} from './paste/prose.ts';
import {toolText, withoutRemark} from './paste/remarks.ts';
import type {ProblemList} from './problem-list.ts';
import {isRulesDump} from './rules/ruleset.ts';

export type Form = Framing & {readonly dump: (excerpt: Excerpt, problems: ProblemList) => Dump | undefined};

const rules = (framing: Framing): Form => ({
  ...framing,
  printedBy: /^(?:ip6?tables|nft|ipset)/,
  dump: excerpt => ({kind: 'rules', excerpt}),
});

const kube = ({name, claims, holds, read}: KubeDialect): Form => {
  const grammar = {isWhole: (head: string) => claims.test(head), marksOnly: true};
  return {
    claims,
    holds,
    grammar: holds ? undefined : grammar,
    content: 'objects',
    dump(excerpt, problems) {
      const lines = holds ? excerpt.lines : excerpt.lines.map(line => toolText(excerpt, line, grammar));
      const items = read({...excerpt, lines}, (index, why) => {
        const line = lines[index].trim();
        if (isElision(line) || isNoise(line) || (!why && isProse(line))) return;
        problems.skip(placeOf(excerpt, index), why ?? `not understood as output of ${name}`);
      });
      return {kind: 'kube', items};
    },
  };
};

const JSON_START = /^(?:[[{]\s*$|\[\s*\{|\{\s*"|\[\s*]$)/;
const json: Form = {
  claims: JSON_START,
  holds: /^[\s\]}"]/,
  once: /^[[{]/,
  content: 'objects',
  dump(excerpt, problems) {
    if (isRulesDump(excerpt)) return {kind: 'rules', excerpt};
    const {lines} = excerpt;
    const start = lines.findIndex(line => JSON_START.test(line));
    const end = lines.findLastIndex(line => /^[[\]{}]/.test(line));
    const firstLine = excerpt.firstLine + Math.max(start, 0);
    const to = end > start ? end + 1 : /[\]}]$/.test(lines[start]) ? start + 1 : undefined;
    try {
      return jsonDump(lines.slice(start, to).join('\n'), {...excerpt, firstLine});
    } catch (error) {
      if (
        !lines.some(
          line =>
            /"(?:apiVersion|ifname|dst|NetworkSettings|IPAM|Names|HostConfig|network_interface)"/.test(line) ||
            CILIUM_JSON.test(line),
        )
      )
        return undefined;
      // The parser quotes the text around the damage, which may be a secret.
      const why = (error as Error).message.replace(/, (?:\.\.\.)?".*/s, '');
      const message = `this JSON is cut or damaged (${why}); save it again`;
      problems.report({file: excerpt.file, line: firstLine, message});
      return {kind: 'kube', items: []};
    }
  },
};

const tcpdump: Form = {
  claims: startsWithAny(
    /(?:tcpdump: )?(?:listening on \S+ link-type|reading from file|verbose output suppressed|data link type)/,
    /(?:[\d:. -]{8,40} )?(?:\S+ +(?:In|Out|B|M|P) +)?(?:IP6? (?:\(|\S+ > )|ARP, |[\da-f:]{17} > [\da-f:]{17},)/,
  ),
  // The payload that -A and -v print may look like anything.
  holds: /^(?:\s|[[{"]|\d\d:\d\d:|[A-Za-z][\w-]*: (?!flags=))/,
  once: /^(?:tcpdump: )?(?:listening on|reading from file) /,
  content: 'packets',
  dump: excerpt => ({kind: 'tcpdump', excerpt}),
};

const tshark: Form = {
  claims: startsWithAny(
    /Capturing on '/,
    /(?:\d+\s+)?(?:[\d/-]{8,10} )?[\d:]+[.,]\d+\s+\S+\s+(?:→|->)\s+\S+\s+[A-Z0]/,
    /"?\d+(?:\s+|",")[\d :-]+[.,]\d+(?:\s+|",")[\w*]*[.:][\w.:*]+(?:\s+|",").{3,80}?(?:\s|",")[A-Z]\S*(?:\s+|",")\d/,
  ),
  once: /^Capturing on /,
  content: 'packets',
  dump: excerpt => ({kind: 'tcpdump', excerpt}),
};

export const FORMS: readonly Form[] = [
  ...[SAVE, LISTING, {claims: {test: isCommandLine}}, NFT, IPSET_SAVE, IPSET_LIST].map(rules),
  ...OVN_LISTINGS.map(
    (listing): Form => ({...listing, dump: (excerpt, problems) => readListing(listing, excerpt, problems)}),
  ),
  {
    ...RECORDS,
    dump: (excerpt, problems) => readRecords(excerpt, problems) ?? {kind: 'state', dialect: vsctlList, excerpt},
  },
  ...DIALECTS.map((dialect): Form => ({...dialect, dump: excerpt => ({kind: 'state', dialect, excerpt})})),
  ...[kubeTable, kubeYaml, kubeDescribe].map(kube),
  containerTables,
  json,
  tcpdump,
  tshark,
];

export const formOf = (line: string): Form | undefined => FORMS.find(({claims}) => claims.test(line));

const ANY_LINE = {isWhole: (head: string) => formOf(head)?.grammar !== undefined};

/** For a line that no form claims as it stands. */
export function formWithoutRemark(line: string): Form | undefined {
  const head = withoutRemark(line, ANY_LINE);
  return head === line ? undefined : formOf(head);
}

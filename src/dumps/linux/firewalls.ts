// `ufw status`, plain, verbose or numbered; `firewall-cmd --list-all` and `--list-all-zones`.

import type {FirewalldZone} from '../../model/firewall.ts';
import {type Dialect, startsWithAny} from '../dialect.ts';
import {wordsOf} from '../words.ts';

const UFW_ROW =
  /^(?:\[ ?\d+] )?(\S.{0,100}?)\s+((?:ALLOW|DENY|REJECT|LIMIT)(?: (?:IN|OUT|FWD))?)\s+(Anywhere.*|\S*\d.*)$/;

export const ufwStatus: Dialect = {
  name: 'ufw status',
  claims: startsWithAny(
    /Status: (?:in)?active$|Logging: (?:off|on \(\w+\))$|Default: \w+ \(incoming\)|New profiles: \w+$/,
    /To\s+Action\s+From$/,
  ),
  printedBy: /^ufw\b/,
  holds: UFW_ROW,
  once: /^Status: /,
  open(node) {
    node.ufwRules ??= [];
    const rules = node.ufwRules;
    return (line, place) => {
      const [row, to, action, from] = UFW_ROW.exec(line) ?? [];
      if (row) rules.push({to, action, from, place});
      return true;
    };
  },
};

const ZONE = /^([\w+/-]+) \((?:default|active|default, active)\)$/;

export const firewalldZones: Dialect = {
  name: 'firewall-cmd --list-all',
  claims: startsWithAny(ZONE, /target: (?:default|ACCEPT|DROP|%%REJECT%%)$|icmp-block-inversion: /),
  printedBy: /^firewall-cmd\b/,
  // A zone that is not in use has a bare name for its heading.
  holds:
    /^(?:\s+[a-z][a-z -]+:(?: |$)|\s*rule |\s*port=\d|(?:block|dmz|docker|drop|external|home|internal|nm-shared|public|trusted|work)$)/,
  open(node) {
    node.firewalldZones ??= [];
    const zones = node.firewalldZones;
    let heading: string | undefined;
    let zone: FirewalldZone | undefined;
    return (line, place) => {
      // A policy has its priority between these two lines.
      if (line.startsWith('target:')) {
        zone = heading ? {name: heading, interfaces: [], richRules: []} : undefined;
        if (zone) zones.push(zone);
      }
      heading = ZONE.exec(line)?.[1];
      if (line.startsWith('interfaces:')) zone?.interfaces.push(...wordsOf(line).slice(1));
      if (line.startsWith('rule ')) zone?.richRules.push({text: line, place});
      return true;
    };
  },
};

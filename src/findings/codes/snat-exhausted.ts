import {counted} from '../../base/words.ts';
import {natOf} from '../../dataplane/steps.ts';
import {changeRule} from '../advice/owners.ts';
import {countOf} from '../claims.ts';
import type {Definition} from '../definition.ts';

/** So few may have been in use a moment ago, whatever conntrack holds now. */
const FEW_PORTS = 1024;

/** With no port free, NAT takes one that is in use, and conntrack then refuses the entry. A mere race would spare the retry. */
export const snatExhausted: Definition = {
  code: 'snat-exhausted',
  isAboutTarget: true,

  ofFailure({what, fate, last}, {topology, summary}) {
    if (what !== 'request' || fate.kind !== 'vanished' || fate.opaque.length > 0) return undefined;
    const {node, walk, after} = fate.visit;
    const nat = natOf(walk, 'src');
    const failed = countOf(topology, node, 'conntrack.insert_failed');
    const tries = 1 + (summary.client.repeats?.openings ?? 0);
    if (!nat?.ports || !failed || last.direction === 'out' || tries < 2 || Number(failed.value) < tries)
      return undefined;
    const ports = nat.ports.to - nat.ports.from + 1;
    const entries = Number(topology.stateOf(node).sysctls.get('net.netfilter.nf_conntrack_count')?.value);
    if (ports > FEW_PORTS && !(entries >= ports)) return undefined;
    return {
      node,
      tells: 'guess',
      message: `${node} has no source port left for connections to ${after.dst}: its ${nat.type} rule allows ${counted(ports, 'port')}, every try vanishes there, and conntrack has failed to insert ${counted(Number(failed.value), 'packet')}.`,
      restsOn: [
        {
          unless:
            'That count is of all connections since the node started; see whether insert_failed rises in `conntrack -S`.',
        },
      ],
      fix: `Have the clients reuse their connections, or ${changeRule(nat.via.at(-1), 'give the rule more ports or addresses')}.`,
      evidence: [nat.place, failed.place],
    };
  },
};

import {Unreadable} from '../rules/steps.ts';
import {byWord} from '../words.ts';
import type {Change} from './change.ts';
import {changeIp} from './ip/ip.ts';
import {changeBridge} from './ip/link.ts';
import {changeIpset} from './ipset.ts';
import {changeIptables} from './iptables/iptables.ts';
import {changeNft} from './nft/nft.ts';
import {changeSysctl, echoToProc, loadModule} from './sysctl.ts';

const TOOLS = byWord({
  'iptables iptables-nft iptables-legacy ip6tables ip6tables-nft ip6tables-legacy': changeIptables,
  nft: changeNft,
  ipset: changeIpset,
  ip: changeIp,
  bridge: changeBridge,
  sysctl: changeSysctl,
  echo: echoToProc,
  modprobe: loadModule,
});

export const isTool = (word: string): boolean => TOOLS.has(word);

/** Does to the node's model what the command would do to the node. Throws Unreadable if it cannot. */
export function applyChange(change: Change): void {
  const apply = TOOLS.get(change.words[0]);
  if (!apply)
    throw new Unreadable(
      `${change.words[0]} is not modelled; a change is made of iptables, nft, ipset, ip and sysctl commands`,
    );
  apply(change);
}

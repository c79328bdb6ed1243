import {cpSync, readFileSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';

const RECORDED = new URL('../../test/fixtures/ovn', import.meta.url);
const VIP = '10.96.0.10';
/** The recording was trimmed of ARP, by which a trace finds the gateway's MAC. */
const GATEWAY = ' table=34, priority=50,arp,arp_tpa=10.244.1.1 actions=set_field:0a:58:0a:f4:01:01->arp_sha';

const addressAt = (second, index) => `10.${second + (index >> 16)}.${(index >> 8) & 255}.${index & 255}`;
const hexOf = address => Buffer.from(address.split('.').map(Number)).toString('hex').replace(/^0/, '');

/**
 * Writes a recorded OVN cluster, with one node's `br-int` grown to `count` flows in tables that a request passes: half
 * of them for further Services, each with its groups, and half for the members of address sets.
 * Returns the arguments with which `trace` follows a pod's request to a Service.
 */
export function writeLargeSwitch(folder, count) {
  cpSync(RECORDED, folder, {recursive: true, filter: file => !file.endsWith('.pcap')});
  const files = ['flows', 'groups'].map(kind => join(folder, 'ovn-worker', `ovs-ofctl-dump-${kind}-br-int.txt`));
  const [flows, groups] = files.map(file => readFileSync(file, 'utf8').trimEnd().split('\n'));
  const ofService = flows.filter(flow => flow.includes(`=${VIP},`));
  const group = groups.find(line => line.includes('bucket='));
  const other = readFileSync(files[0].replace('ovn-worker', 'ovn-worker2'), 'utf8').split('\n');
  const clause = other.find(flow => /nw_src=.* actions=conjunction/.test(flow));

  flows.push(GATEWAY);
  for (let service = 0; flows.length < count / 2; service++) {
    const vip = addressAt(100, service);
    for (const flow of ofService) {
      const id = 1000 + groups.length;
      if (flow.includes('group:')) groups.push(group.replace(/group_id=\d+/, `group_id=${id}`));
      flows.push(
        flow
          .replace(VIP, vip)
          .replace(hexOf(VIP), hexOf(vip))
          .replace(/group:\d+/, `group:${id}`),
      );
    }
  }
  for (let member = 0; flows.length < count; member++)
    flows.push(clause.replace(/nw_src=[\d.]+/, `nw_src=${addressAt(128, member)}`));
  for (const [at, lines] of [flows, groups].entries()) writeFileSync(files[at], `${lines.join('\n')}\n`);
  return ['--from', '10.244.1.4', '--to', `${VIP}:80`];
}

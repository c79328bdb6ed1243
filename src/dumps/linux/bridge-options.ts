// The options of bridges and their ports, in `ip -d link` and `bridge -d link`.
import type {Place} from '../../base/problem.ts';
import type {Interface, Switch} from '../../model/node.ts';
import {type Json, printFields} from '../json.ts';
import {after} from '../words.ts';

const PORT_STATE = /^(?:forwarding|disabled|blocking|listening|learning)$/;
const PORT_SWITCHES = ['hairpin', 'flood', 'bcast_flood', 'proxy_arp', 'isolated', 'locked'];

export const BRIDGE_FIELDS = 'vlan_filtering nf_call_iptables nf_call_ip6tables';

export function readBridgeOptions(device: Interface, words: readonly string[], place: Place): void {
  const option = (name: string): Switch | undefined => {
    const value = after(words, name);
    return value === undefined ? undefined : {on: value === 'on' || value === '1', place};
  };
  const [four, six] = [option('nf_call_iptables'), option('nf_call_ip6tables')];
  if (four && six) device.callsNetfilter = {4: four, 6: six};
  if (option('vlan_filtering')?.on) device.filtersVlans = true;
  const state = after(words, 'state') ?? '';
  if (PORT_STATE.test(state)) device.bridgePort = {...device.bridgePort, state: {value: state, place}};
  const hairpin = option('hairpin');
  if (!hairpin) return;
  const unflooded = option('flood')?.on === false || option('bcast_flood')?.on === false || !!option('proxy_arp')?.on;
  device.hairpin = hairpin;
  const switches = {isolated: option('isolated'), locked: option('locked'), unflooded: {on: unflooded, place}};
  device.bridgePort = {...device.bridgePort, ...switches};
}

/** The JSON of a port as its line of text; empty for any other device. */
export function printPort(port: Json): string {
  const switches = PORT_SWITCHES.map(name => (name in port ? ` ${name} ${port[name] ? 'on' : 'off'}` : ''));
  return 'hairpin' in port || PORT_STATE.test(String(port.state))
    ? `bridge_slave${printFields(port, 'state')}${switches.join('')}`
    : '';
}

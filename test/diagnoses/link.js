// Connections to 10.7.2.2:80, as `tcpdump -e` prints them on the link of that address.
import {explain} from '../correlate/network.js';

export const [GATE, OWNER, RIVAL] = ['02:00:00:00:07:01', '02:00:00:00:07:02', '02:00:00:00:07:03'];

const frame = (from, to, type, text) => `${from} > ${to}, ethertype ${type}, length 60: ${text}`;
const arp = (from, text) => [frame(from, 'ff:ff:ff:ff:ff:ff', 'ARP (0x0806)', `${text}, length 28`)];
const segment = (from, to, ends, flags) =>
  frame(from, to, 'IPv4 (0x0800)', `${ends}: Flags ${flags}, win 502, length 0`);
const asking = (mac, port, flags) => segment(GATE, mac, `10.7.1.2.${port} > 10.7.2.2.80`, flags);
const answering = (mac, port, flags) => segment(mac, GATE, `10.7.2.2.80 > 10.7.1.2.${port}`, flags);

export const announced = mac => arp(mac, 'Request who-has 10.7.2.2 tell 10.7.2.2');
export const replied = (mac, address = '10.7.2.2') => arp(mac, `Reply ${address} is-at ${mac}`);

export const servedBy = (mac, port) => [
  asking(mac, port, `[S], seq ${port}0`),
  answering(mac, port, `[S.], seq ${port}5, ack ${port}1`),
  asking(mac, port, '[.], ack 1'),
];

export const refusedBy = (mac, port) => [
  asking(mac, port, `[S], seq ${port}0`),
  answering(mac, port, `[R.], seq 0, ack ${port}1`),
];

/** Each event comes a second after the one before. */
export const printed = events =>
  events.flatMap((lines, second) => lines.map((line, at) => `09:00:${10 + second}.00010${at} ${line}\n`)).join('');

export const onLink = async (...events) => (await explain({'gate/lan1.txt': printed(events)})).connections;

import {familyOf} from '../base/address.ts';
import {hasAddress, isLoopback} from './addresses.ts';
import {deviceSetting, type NamedSetting} from './devices.ts';
import {devicesOf, lookUpReverse} from './routing.ts';
import {drop, type Run} from './run.ts';

const STRICT = '1';

/** Of the value for all devices and that for the one the packet came in by, the higher counts. */
function inForce({node, iif}: Run, name: string, device = iif): NamedSetting | undefined {
  const [all, own] = [deviceSetting(node, 'all', name), deviceSetting(node, device, name)];
  return Number(own?.value ?? -1) > Number(all?.value ?? -1) ? own : all;
}

const isOn = (setting: NamedSetting | undefined): setting is NamedSetting => Number(setting?.value ?? 0) > 0;

function rejectMartian(run: Run): void {
  const {node, header, iif} = run;
  const localnet = inForce(run, 'route_localnet');
  if (isLoopback(header.dst) && localnet?.value === '0') {
    const detail = `it is for ${header.dst} but came in by ${iif}`;
    drop(run, 'martian', {evidence: [localnet.place], detail, subject: localnet.name});
  } else if (hasAddress(node, header.src) && !isOn(inForce(run, 'accept_local'))) {
    const owned = [...node.interfaces.values()].flatMap(device => device.addresses);
    const evidence = owned.filter(({prefix}) => prefix.address === header.src).map(({place}) => place);
    const detail = `it came in by ${iif} from ${header.src}, which is an address of ${node.name} itself`;
    drop(run, 'martian', {evidence, detail, subject: 'net.ipv4.conf.all.accept_local'});
  }
}

/** An IPv4 packet from a loopback address gets no route through another device. */
export function keepLoopbackIn(run: Run): void {
  const {header, way} = run;
  if (way.local || !way.device || !header.src.startsWith('127.')) return;
  const localnet = inForce(run, 'route_localnet', way.device);
  const detail = `it is from ${header.src} but would leave by ${way.device}`;
  if (localnet?.value === '0') drop(run, 'martian', {evidence: [localnet.place], detail, subject: localnet.name});
}

function filterReversePath(run: Run, filter: NamedSetting): void {
  const {node, header, iif} = run;
  // The answer to a forwarded packet would come in by the interface that this one leaves by.
  const mark = isOn(inForce(run, 'src_valid_mark')) ? run.mark : 0;
  const back = lookUpReverse(run, mark, run.way.local ? 'lo' : run.way.device);
  const devices = devicesOf(back);
  if (back.type === 'unknown' || back.type === 'local' || devices.includes(iif)) return;
  // Loose mode is as strict as the other on a device that has no address.
  const addresses = node.allAddressesKnown ? node.interfaces.get(iif ?? '')?.addresses : undefined;
  const unnumbered = addresses?.every(({prefix}) => familyOf(prefix.address) === 6);
  if (back.type === 'unicast' && filter.value !== STRICT && !unnumbered) return;
  const wayBack = back.type === 'unicast' ? `leaves by ${devices.join(' or ')}` : 'does not exist';
  drop(run, 'rp-filter', {
    evidence: back.route ? [filter.place, back.route.place] : [filter.place],
    detail: `it came in by ${iif}, but the route back to ${header.src} ${wayBack}`,
    subject: filter.name,
  });
}

/** The kernel's fib_validate_source, which IPv6 lacks. Drops the packet and returns false if it fails. */
export function acceptsSource(run: Run): boolean {
  if (familyOf(run.header.dst) === 6 || !run.iif || run.iif === 'lo' || !run.header.src) return true;
  if (run.options.unfiltered) return true;
  rejectMartian(run);
  const filter = inForce(run, 'rp_filter');
  if (!run.ending && isOn(filter)) filterReversePath(run, filter);
  return !run.ending;
}

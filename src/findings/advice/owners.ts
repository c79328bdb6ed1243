import {memo} from '../../base/maps.ts';
import type {PlacedRule, RuleStep} from '../../dataplane/walk.ts';
import type {Cluster} from '../../model/cluster.ts';
import type {NodeState} from '../../model/node.ts';
import type {Chain, Table} from '../../model/rule.ts';

/** A program that writes rules, and puts back or trips over what is changed by hand. Names decide only the wording. */
export type Owner = {
  readonly name: string;
  /** Fits the names of its chains, and of its nftables tables. */
  readonly names: RegExp;
  /** Fits the rules that it puts into built-in chains. */
  readonly marks?: RegExp;
  /** Its own way to let traffic through. */
  readonly admit: string;
  /** Its own way to be rid of a rule that it left behind. */
  readonly renew?: string;
};

const BY_POLICY =
  'allow it in a NetworkPolicy: egress for the client, ingress for the server. The first policy that selects a pod shuts out all else';
const BY_REBOOT = 'drain the node and reboot it, which stops its pods and leaves only the rules of those that return';

const plugin = (name: string, names: RegExp, marks?: RegExp): Owner => ({name, names, marks, admit: BY_POLICY});

export const DOCKER: Owner = {
  name: 'Docker',
  names: /^DOCKER|^docker-bridges$/,
  marks: /\b(?:docker0|docker_gwbridge|br-[\da-f]{12})\b/,
  admit: "publish the container's port and call the host's address, or attach both containers to one network",
  renew: 'restart Docker, which writes its chains anew and, without live-restore, stops every container',
};

export const KUBE_PROXY: Owner = {
  name: 'kube-proxy',
  names: /^KUBE-|^kube-proxy$/,
  marks: /comment "kubernetes /,
  admit: 'change the Service: its ports, its loadBalancerSourceRanges or its traffic policy',
  renew: 'restart kube-proxy, which writes its rules anew and leaves open connections alone',
};

const FIREWALLD: Owner = {
  name: 'firewalld',
  names: /^firewalld$|^(?:IN|FWD[IO]?|PRE|POST)_[a-z]|^(?:INPUT|FORWARD|OUTPUT)_(?:\w*ZONES|POLICIES|direct)/,
  admit:
    "allow it with firewall-cmd: by a rich rule for this client and port in the client's zone or, if it is forwarded, in a policy between the two zones",
  renew: 'take the old forward port out with firewall-cmd',
};

const UFW: Owner = {
  name: 'ufw',
  names: /^ufw6?-/,
  admit: 'prepend a rule for this client and port with ufw, as a route rule if it is forwarded',
};

/** The first that fits counts. */
const OWNERS: readonly Owner[] = [
  plugin('kube-router', /^KUBE-(?:ROUTER|POD-FW|NWPLCY)/, /comment "kube-router /),
  plugin('Calico', /^cali-|^calico$/, /comment "cali:/),
  plugin('Cilium', /^(?:OLD_)?CILIUM_/, /comment "cilium/),
  plugin('Weave Net', /^WEAVE/),
  plugin('Antrea', /^ANTREA-/, /comment "Antrea:/),
  plugin('flannel', /^FLANNEL-|^flannel-ipv[46]$/, /comment "flanneld /),
  plugin('the network plugin', /^(?:AWS-|AZURE-NPM|OVN-KUBE-)|network-policies$|^ovn-kubernetes$/),
  {
    name: 'a CNI plugin',
    names: /^CNI-|^cni_/,
    admit: "allow it in the network's CNI configuration, or in the chain CNI-ADMIN if there is one",
    renew: BY_REBOOT,
  },
  {
    name: 'Podman',
    names: /^NETAVARK|^netavark$/,
    admit: 'attach both containers to one network, or make the networks without the option isolate',
    renew: 'restart the containers on that port with Podman, or reboot the node if the rule stays',
  },
  {name: 'libvirt', names: /^LIBVIRT_|^libvirt_network$/, admit: "change the network's forward mode in libvirt"},
  {name: 'fail2ban', names: /^f2b-/, admit: 'lift the ban with fail2ban-client'},
  {name: 'Tailscale', names: /^ts-(?:input|forward|postrouting)$/, admit: "change Tailscale's netfilter mode"},
  KUBE_PROXY,
  DOCKER,
  FIREWALLD,
  UFW,
];

/** Programs make these for the operator's rules. */
const OPERATORS_CHAIN = /^(?:DOCKER-USER|CNI-ADMIN)$/;

const named = (name: string): Owner | undefined => OWNERS.find(({names}) => names.test(name));

export function ownerOfRule({table, chains, rule}: PlacedRule): Owner | undefined {
  const telling = [table, ...chains].findLast(name => OPERATORS_CHAIN.test(name) || named(name));
  if (telling) return named(table) ?? (OPERATORS_CHAIN.test(telling) ? undefined : named(telling));
  return OWNERS.find(({marks}) => marks?.test(rule.text));
}

/** Every program that has a chain in the tables. */
export const ownersIn = (tables: readonly Table[]): Owner[] => [
  ...new Set(tables.flatMap(({name, chains}) => [name, ...chains.keys()].flatMap(one => named(one) ?? []))),
];

const jumpsTo = (owner: Owner, {rules}: Chain): boolean =>
  rules.some(({steps}) =>
    steps.some(step => 'action' in step && 'chain' in step.action && named(step.action.chain) === owner),
  );

/** ufw and Docker set a built-in chain's policy, and firewalld ends the chain with a rule that bears no mark of it. */
export function ownerOfDrop(table: Table, base: Chain, last: RuleStep | undefined): Owner | undefined {
  if (!last) return named(table.name) ?? [UFW, FIREWALLD, DOCKER].find(owner => jumpsTo(owner, base));
  const endsFirewalld = last.rule === base.rules.at(-1) && jumpsTo(FIREWALLD, base);
  return ownerOfRule(last) ?? (endsFirewalld ? FIREWALLD : undefined);
}

/** `change` is what a rule should do otherwise, as an order: "add --random-fully". */
export function changeRule(step: PlacedRule | undefined, change: string): string {
  const owner = step && ownerOfRule(step);
  return owner ? `${change}, by the settings of ${owner.name}, which owns the rule` : change;
}

/** For a rule that leads to what is gone. */
export function removeRule(step: PlacedRule | undefined): string {
  const owner = step && ownerOfRule(step);
  if (!owner) return 'take the rule out where it was made: by hand only if no program wrote it';
  return `leave the rule to ${owner.name}, which owns it: ${owner.renew ?? 'correct its configuration and reload it'}`;
}

const isOfKubernetes = (owner: Owner): boolean =>
  owner === KUBE_PROXY || owner.admit === BY_POLICY || owner.name === 'a CNI plugin';

/** The input shows a host in full, or one of another kind, and no trace of Kubernetes, so nothing should speak of pods or ask for kubectl. */
export const isWithoutKubernetes = memo(({nodes, objects}: Cluster): boolean => {
  if (objects.nodes.length + objects.pods.length + objects.services.length > 0) return false;
  const all = [...nodes.values()];
  const owners = ownersIn(all.flatMap(({rules}) => rules.tables));
  const hasItsDevice = all.some(({interfaces}) =>
    [...interfaces.keys()].some(name => /^(?:kube-|cni|flannel|cali|cilium|lxc|ovn-k8s|antrea)/.test(name)),
  );
  if (hasItsDevice || owners.some(isOfKubernetes)) return false;
  const isSeenInFull = ({collected, rules, allAddressesKnown}: NodeState): boolean =>
    allAddressesKnown && !!(collected || rules.showsNftables);
  if (all.some(isSeenInFull)) return true;
  const hasWholeRules = all.some(({rules}) => rules.tables.some(({whole}) => whole));
  return hasWholeRules && owners.some(({name}) => ['Docker', 'Podman', 'firewalld', 'ufw'].includes(name));
});

import {memo} from '../../base/maps.ts';
import {type CiliumRule, rulesOfKubernetes} from '../cilium-policy.ts';
import type {Cluster, KubeObjects} from '../cluster.ts';
import {type Labels, type PolicyDirection, selects} from '../network-policy.ts';

const rulesOfObjects = memo(({policies = [], ciliumRules = []}: KubeObjects) => [
  ...policies.flatMap(rulesOfKubernetes),
  ...ciliumRules,
]);

export const policyKey = ({policy: {kind, namespace, name}}: CiliumRule): string => `${kind} ${namespace} ${name}`;

/** Those of the objects, and of the node's agent for policies that are not among them. Undefined if the input has neither. */
export function rulesSelecting(
  {objects, nodes}: Cluster,
  node: string,
  labels: Labels,
  direction: PolicyDirection,
): CiliumRule[] | undefined {
  const [given, loaded] = [rulesOfObjects(objects), nodes.get(node)?.cilium?.rules];
  if (given.length === 0 && !loaded) return undefined;
  const keys = new Set(given.map(policyKey));
  return [...given, ...(loaded ?? []).filter(rule => !keys.has(policyKey(rule)))].filter(
    rule => rule.direction === direction && selects(rule.subject, labels),
  );
}

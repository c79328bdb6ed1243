import {objectName} from '../../model/cluster.ts';
import {endpointsUsed} from '../../model/frontends.ts';
import {quoted} from '../advice/command.ts';
import {serviceDropped} from '../claims.ts';
import type {Definition} from '../definition.ts';
import {labelOf} from './no-endpoints.ts';

/** kube-proxy takes an endpoint for local if its nodeName is the name that kube-proxy has for the node. */
export const wrongNodeName: Definition = {
  code: 'wrong-node-name',
  supersedes: ['no-endpoints'],

  ofDrop(dropped) {
    const [{node}, label] = [dropped.walk, labelOf(dropped.drop)];
    const frontend = label?.isLocal ? serviceDropped(dropped) : undefined;
    const local = frontend && endpointsUsed(frontend, {node, policy: 'Local'})?.endpoints.find(({ready}) => ready);
    if (!frontend || !local) return undefined;
    return {
      node,
      message: `${node} drops the request because its rules say that Service ${objectName(frontend.service)} has no local endpoints, yet ${local.address} is ready on ${node}.`,
      restsOn: [{unless: 'Either kube-proxy knows the node by another name, or it is behind; its log would tell.'}],
      fix: `Compare \`hostname\` on ${quoted(node)} with the Node's name, and start kube-proxy with --hostname-override=${quoted(node)}.`,
      evidence: [label?.place, local.place],
    };
  },
};

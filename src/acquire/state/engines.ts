// Docker and podman print only the fields that are asked for: a container's environment, command and labels hold secrets.
import type {Family, StateCommand} from './command.ts';

/** A Go template that prints one line of JSON. */
const template = (fields: Record<string, unknown>): string =>
  JSON.stringify(fields).replace(/"(\.[\w.]+)"/g, '{{json $1}}');

const CONTAINER = template({
  Id: '.ID',
  Name: '.Name',
  State: {Pid: '.State.Pid'},
  HostConfig: {NetworkMode: '.HostConfig.NetworkMode'},
  NetworkSettings: '.NetworkSettings',
});

const NETWORK = {
  docker: template({
    Name: '.Name',
    Id: '.ID',
    Driver: '.Driver',
    Internal: '.Internal',
    IPAM: {Config: '.IPAM.Config'},
    Options: '.Options',
    Containers: '.Containers',
  }),
  podman: template({
    name: '.Name',
    id: '.ID',
    driver: '.Driver',
    network_interface: '.NetworkInterface',
    subnets: '.Subnets',
    internal: '.Internal',
    options: '.Options',
  }),
};

const commandsOf = (engine: keyof typeof NETWORK): StateCommand[] =>
  Object.entries({
    ps: `ps --no-trunc --format 'table {{.ID}}\\t{{.Names}}\\t{{.Ports}}'`,
    inspect: `ps -q | xargs -r ${engine} inspect --type container --format '${CONTAINER}'`,
    'network-inspect': `network ls -q | xargs -r ${engine} network inspect --format '${NETWORK[engine]}'`,
  }).map(([file, words]) => ({file: `${engine}-${file}.txt`, command: `${engine} ${words}`, when: `has_${engine}`}));

export const ENGINES: Family = {
  scope: 'host',
  commands: [
    ...commandsOf('docker'),
    {
      file: 'docker-service-ls.txt',
      command: 'docker service ls',
      when: 'has_docker && briefly docker info --format "{{.Swarm.ControlAvailable}}" | grep -q true',
    },
    ...commandsOf('podman'),
  ],
};

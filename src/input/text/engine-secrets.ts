// The output of docker and podman holds environments, labels and commands, whole or in fragments that no reader knows.

const SIGN =
  /\b(?:docker|podman|nerdctl|crictl)(?:-compose)? (?!exec \S+ (?:ip|ss|nft|conntrack))[a-z-]|^\W*(?:CONTAINER ID|NAMES)\s|"(?:Env|Labels|Cmd|Command|Args|NetworkSettings|IPAM|network_interface)":/;
const JSON_LINE = /^\W*"|^\s*[[{]\s*[[{"]/;

export const showsEngineOutput = (line: string): boolean => SIGN.test(line);

/** For a line in or next to a dump, in a file that has such output. */
export const mayBeEngineOutput = (line: string): boolean => SIGN.test(line) || JSON_LINE.test(line);

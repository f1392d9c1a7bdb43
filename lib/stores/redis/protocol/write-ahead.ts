import type { Command, Redis } from 'ioredis';

/**
 * Writes commands to the socket without ioredis, whose bookkeeping can then run while Redis works. Each command in the
 * text needs an `expectReply`, in the same order, with nothing else sent between the two steps.
 */
export function writeAhead(socket: Redis, framed: string): void {
  if (socket.stream.writable) socket.stream.write(framed);
}

/** Takes the place of the socket, and counts the commands that ioredis has accepted. */
const sink = {
  accepted: 0,
  write(): void {
    sink.accepted++;
  },
};

/** Has ioredis give the next reply to this command. If it refuses, later replies would go astray, so the socket ends. */
export function expectReply<C extends Command>(socket: Redis, command: C): C {
  const before = sink.accepted;
  try {
    socket.sendCommand(command, sink as unknown as Redis['stream']);
  } catch (error) {
    command.reject(error as Error);
  }
  if (sink.accepted === before) socket.stream.destroy();
  return command;
}

import { type Cluster, EARLIEST, LATEST, type Leader, partitionsOf } from './cluster.js';
import type { Group } from './group.js';
import { READ_COMMITTED, READ_UNCOMMITTED } from './requests.js';

/** Starts a group with no offsets in the topic at the end of every partition, at once. */
export async function pinLatest(cluster: Cluster, group: Group): Promise<boolean> {
  const leaders = await cluster.leaders();
  const ends = await cluster.offsets(leaders, LATEST, READ_COMMITTED);
  if ((await group.committed(partitionsOf(leaders))).size > 0) return true;
  return (await group.commit(ends)) === 'member';
}

/** Where the group goes on in each partition: at its committed offset, or else the earliest. */
export async function startOffsets(
  cluster: Cluster,
  group: Group,
  leaders: readonly Leader[],
): Promise<Map<number, number>> {
  const [earliest, committed] = await Promise.all([
    cluster.offsets(leaders, EARLIEST, READ_UNCOMMITTED),
    group.committed(partitionsOf(leaders)),
  ]);
  return new Map([...earliest, ...committed]);
}

/** Counts offsets, so markers, aborted records and open transactions are included. */
export async function countBacklog(cluster: Cluster, group: Group): Promise<number> {
  const leaders = await cluster.leaders();
  const committed = await group.committed(partitionsOf(leaders));
  const starts = await cluster.offsets(leaders, EARLIEST, READ_UNCOMMITTED);
  let backlog = 0;
  for (const [partition, end] of await cluster.offsets(leaders, LATEST, READ_UNCOMMITTED)) {
    const start = starts.get(partition) ?? 0;
    const offset = committed.get(partition) ?? start;
    backlog += end - (offset < start || offset > end ? start : offset);
  }
  return backlog;
}

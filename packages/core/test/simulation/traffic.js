// What is sent to the inbox, and how a worker reads it. A `sent` is one message as its sender knows it,
// with what the handler will do about it and what the checks have seen of it.

/** What the handler does about a message, if not apply it. A caller tries again without limit. */
const PASSING_MISCHIEF = ['is slow', 'fails at first', 'fails at first', 'refuses', 'postpones'];
const MISCHIEF = [
  ...PASSING_MISCHIEF,
  'fails',
  'fails',
  'parks',
  'cuts its connection',
  'lacks the type',
];

/** Slow ones are still running when a cancel comes. */
const JOB_MISCHIEF = [...MISCHIEF, 'is slow', 'is slow', 'is slow'];

const PAYLOAD = new Uint8Array(10);

export class Traffic {
  /** Each message that is to take effect, unless it is withdrawn. A job is one once it has been stored. */
  messages = [];
  #world;
  #onLog = [];
  /** The first version of each job. */
  #jobs = [];
  #count = 0;
  #lastOfStream = new Map();

  constructor(world) {
    this.#world = world;
  }

  /** A message of one caller, who sends the next only after an answer to this. */
  forCaller(caller) {
    return this.#message(`caller ${caller}`, PASSING_MISCHIEF);
  }

  forBroker() {
    const { random, faults, settings } = this.#world;
    const earlier = random.pick(this.#onLog);
    const oddity = earlier && random.chance(0.15) && random.pick(ODDITIES);
    if (oddity) faults.count(oddity);
    if (oddity === 'duplicate') return earlier;
    if (oddity === 'conflict') {
      // It may have another key of the partition, so that only its ID keeps it behind the first.
      const key = settings.keyed ? random.pick([earlier.key, `x${earlier.partition}`]) : undefined;
      return withDelivery({ ...earlier, kind: oddity, content: '"other"', key });
    }
    if (oddity === 'unreadable') return withDelivery({ ...earlier, kind: oddity });
    if (oddity === 'tombstone' && settings.ignoresTombstones)
      return withDelivery({ ...earlier, kind: 'ignored', content: 'null' });
    const isKiller = settings.hasKillers && random.chance(0.1);
    const sent = this.#message('broker', isKiller ? ['kills its process'] : MISCHIEF);
    if (oddity === 'invalid at first') return Object.assign(sent, { isInvalid: true });
    if (settings.requests > 0 && random.chance(0.15)) sent.request = this.request();
    if (oddity === 'tombstone') withDelivery(Object.assign(sent, { content: 'null' }));
    this.#onLog.push(sent);
    return sent;
  }

  /** To enqueue a new job, or to move or cancel a recent one. `target` is that one as it was first enqueued. */
  request() {
    const { random, time } = this.#world;
    const target = random.chance(0.6) ? random.pick(this.#jobs.slice(-3)) : undefined;
    if (target) target.isContested = true;
    if (target && random.chance(0.7)) return { id: target.id, target };
    const job = this.#draft(JOB_MISCHIEF);
    job.at = time.now + random.pick([0, 0, 50, 300]) + random.next();
    if (target) Object.assign(job, { id: target.id, key: target.key, content: `"${job.id}"` });
    // A job may itself move or cancel another.
    else if (random.chance(0.2) && this.#jobs.length > 0) job.request = this.request();
    job.first = target ?? job;
    if (!target) this.#jobs.push(job);
    return { id: job.id, job, target };
  }

  #message(sender, mischief) {
    const sent = this.#draft(mischief);
    const stream = `${sender} ${sent.key ?? sent.partition}`;
    sent.previous = this.#lastOfStream.get(stream);
    this.#lastOfStream.set(stream, sent);
    this.messages.push(sent);
    return sent;
  }

  #draft(mischief) {
    const { random, settings, time } = this.#world;
    const key = random.below(settings.keys);
    const partition = key % settings.partitions;
    const rows = [random.below(settings.rows), random.below(settings.rows)];
    const sent = {
      kind: 'message',
      id: `m${this.#count++}`,
      content: '"first"',
      key: settings.keyed ? `k${key}` : undefined,
      partition,
      // Every call locks in one order, so calls with a transaction each would never deadlock.
      rows: [...rows, ...(settings.hasHotRow ? [settings.rows] : [])].sort((a, b) => a - b),
      mischief: random.chance(settings.mischief) ? random.pick(mischief) : undefined,
      /** How many more calls misbehave, if the mischief passes by itself. */
      times: 1 + random.below(3),
      previous: undefined,
      sentAt: time.now,
      holds: settings.holdsKeys,
      seen: {
        effects: 0,
        failures: 0,
        lostAlone: 0,
        choseToPark: false,
        wasParked: false,
        withdrawn: undefined,
      },
    };
    return withDelivery(sent);
  }
}

const ODDITIES = ['duplicate', 'conflict', 'unreadable', 'tombstone', 'invalid at first'];

function withDelivery(sent) {
  sent.delivery = { payload: sent.content === 'null' ? null : PAYLOAD, text: sent.id, sent };
  return sent;
}

export function decode(deliveries) {
  return deliveries.map((delivery) => {
    const { kind, id, content, key, isInvalid, holds } = delivery.sent;
    // The schema passes it only once an operator has asked for a retry.
    if (isInvalid && !delivery.isMended)
      return {
        kind: 'parked',
        reason: 'invalid',
        detail: kind,
        id,
        delivery,
        orderKey: holds ? key : undefined,
      };
    if (kind === 'message' || kind === 'conflict')
      return {
        kind: 'message',
        id,
        content,
        orderKey: key,
        value: delivery.sent,
        weight: 1,
        delivery,
      };
    const isIgnored = kind === 'ignored';
    return { kind: 'parked', reason: 'invalid', detail: kind, id: undefined, isIgnored, delivery };
  });
}

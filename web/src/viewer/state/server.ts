// Asking the server.
import { batch, computed, effect, signal, untracked } from "@preact/signals";

/** A burst of keys or wheel turns makes one query. */
const SETTLE_MS = 40;
const UNREACHABLE = "The server does not answer. Is ioquery view still running, and the SSH tunnel, if there is one?";

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** With a `body`, it is a POST. */
export async function ask(path: string, signal?: AbortSignal, body?: string): Promise<Response> {
  const response = await fetch(`api/${path}`, { signal, body, method: body === undefined ? "GET" : "POST" }).catch(() => {
    throw new Error(UNREACHABLE);
  });
  if (response.ok) return response;
  const failure: { error?: string } = await response.json().catch(() => ({}));
  throw new Error(failure.error ?? `The server answered ${response.status} ${response.statusText}.`);
}

export interface Question {
  path: string;
  body?: string;
  /** What the user asked for, where `path` also changes as the recording grows. */
  key?: string;
  /** It is asked again when this changes, but only once the answer under way has come, or a slow one never would. */
  generation?: number;
}

const keyOf = ({ key, path, body }: Question) => key ?? `${path} ${body}`;

/** The answer to a question that changes with the view. One that is no longer wanted is aborted, which cancels its query. */
export class Query<Answer> {
  /** The last answer, which may be to an earlier question. */
  readonly latest = signal<Answer | null>(null);
  readonly error = signal<string | null>(null);
  readonly isLoading = signal(false);
  /** Only if it answers the present question. */
  readonly current = computed(() =>
    this.question.value && keyOf(this.question.value) === this.answered.value ? this.latest.value : null,
  );
  private readonly answered = signal<string | null>(null);
  private readonly question;
  private asked: Question | null = null;
  private underWay: AbortController | null = null;

  /** While `question` gives null, nothing is wanted. */
  constructor(question: () => Question | null) {
    this.question = computed(question);
    effect(() => {
      const wanted = this.question.value;
      untracked(() => this.follow(wanted));
    });
  }

  readonly retry = (): void => void (this.question.value && this.start(this.question.value));

  readonly cancel = (): void => {
    this.abort();
    this.error.value = "Cancelled.";
  };

  private abort(): void {
    this.underWay?.abort();
    this.underWay = null;
    this.isLoading.value = false;
  }

  private follow(wanted: Question | null): void {
    if (!wanted) {
      if (this.underWay || this.error.value) this.asked = null;
      return this.abort();
    }
    const isSame = this.asked && keyOf(this.asked) === keyOf(wanted);
    if (!isSame || (!this.underWay && this.asked?.generation !== wanted.generation)) void this.start(wanted);
  }

  private async start(question: Question): Promise<void> {
    const isBurst = this.underWay !== null;
    this.underWay?.abort();
    const { signal } = (this.underWay = new AbortController());
    this.asked = question;
    this.isLoading.value = true;
    this.error.value = null;
    let [answer, error]: [Answer | null, string | null] = [null, null];
    try {
      if (isBurst) await new Promise((settled) => setTimeout(settled, SETTLE_MS));
      answer = await (await ask(question.path, signal, question.body)).json();
    } catch (thrown) {
      error = messageOf(thrown);
    }
    if (signal.aborted) return;
    this.underWay = null;
    batch(() => {
      [this.latest.value, this.error.value, this.answered.value, this.isLoading.value] = [answer, error, keyOf(question), false];
      if (!error) this.follow(this.question.value);
    });
  }
}

/** A timer that starts once, however often it is asked to. */
export class Deadline {
  private timer?: NodeJS.Timeout;
  private endsAt = Infinity;

  constructor(
    private readonly duration: number,
    private readonly onTimeout: () => void,
  ) {}

  get hasPassed(): boolean {
    return performance.now() >= this.endsAt;
  }

  start(): void {
    if (!this.timer) this.restart();
  }

  restart(): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(this.onTimeout, this.duration);
    this.endsAt = performance.now() + this.duration;
  }

  cancel(): void {
    clearTimeout(this.timer);
  }
}

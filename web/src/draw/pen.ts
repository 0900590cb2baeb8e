import type uPlot from "uplot";
import type { TimeAxis } from "./axis";
import { clamp } from "./numbers";
import { themed } from "./theme";
import type { Period } from "./time";

/** Draws in a plot's area, in CSS pixels from its top left corner. */
export class Pen {
  readonly width: number;
  readonly height: number;
  private readonly context: CanvasRenderingContext2D;
  private readonly ratio: number;

  constructor(
    private readonly plot: uPlot,
    private readonly axis: TimeAxis,
  ) {
    this.context = plot.ctx;
    this.ratio = plot.ctx.canvas.width / plot.width;
    [this.width, this.height] = [plot.bbox.width / this.ratio, plot.bbox.height / this.ratio];
  }

  within(draw: (pen: Pen) => void): void {
    const { left, top, width, height } = this.plot.bbox;
    this.context.save();
    this.context.translate(Math.round(left), Math.round(top));
    this.context.beginPath();
    this.context.rect(0, 0, width, height + this.ratio);
    this.context.clip();
    draw(this);
    this.context.restore();
  }

  /** Far outside the plot a canvas loses precision, so times there are drawn just outside. */
  x(us: number): number {
    return clamp(this.axis.shareOf(us), -0.1, 1.1) * this.width;
  }

  y(value: number): number {
    return this.plot.valToPos(value, "y");
  }

  colour(name: string, opacity = 1): void {
    this.context.fillStyle = this.context.strokeStyle = themed(name, opacity);
  }

  /** Snaps to device pixels, or neighbours would show seams, and is at least one of them each way. */
  box(left: number, top: number, right: number, bottom: number): void {
    const [x, y] = [Math.round(left * this.ratio), Math.round(top * this.ratio)];
    this.context.fillRect(
      x,
      y,
      Math.max(1, Math.round(right * this.ratio) - x),
      Math.max(1, Math.round(bottom * this.ratio) - y),
    );
  }

  bar({ since_us, until_us }: Period, top: number, bottom: number): void {
    this.box(this.x(since_us), top, this.x(until_us), bottom);
  }

  dot(x: number, y: number, radius: number): void {
    this.context.beginPath();
    this.context.arc(x * this.ratio, y * this.ratio, radius * this.ratio, 0, 2 * Math.PI);
    this.context.fill();
  }

  hatch({ since_us, until_us }: Period): void {
    const [left, right, height] = [this.x(since_us), this.x(until_us), this.height].map((length) => length * this.ratio);
    this.context.save();
    this.context.beginPath();
    this.context.rect(left, 0, Math.max(1, right - left), height);
    this.context.clip();
    this.context.beginPath();
    for (let x = left - height; x < right; x += 8 * this.ratio) {
      this.context.moveTo(x, height);
      this.context.lineTo(x + height, 0);
    }
    this.context.lineWidth = this.ratio;
    this.context.stroke();
    this.context.restore();
  }
}

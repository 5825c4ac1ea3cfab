// Moves a trial's stimuli together. Models turn, and rotate slowly when left alone. Videos play in sync.
"use strict";

const TURN_LIMIT = Math.PI / 3, DRIFT = 0.3 / 1000, IDLE = 2000;  // radians, radians a millisecond, milliseconds

// `end` is 1 or -1, and says at which limit the rotation starts. Returns the functions `turn` (in radians) and `stop`.
function turntable(stimuli, end) {
  const models = stimuli.filter(({ draw }) => draw), videos = stimuli.map(({ element }) => element).filter((e) => e.play);
  let yaw = end * TURN_LIMIT, direction = -end, touched = performance.now(), last = touched, drawn, frame;
  const move = (by) => (yaw = Math.max(-TURN_LIMIT, Math.min(TURN_LIMIT, yaw + by)));

  function step() {
    const now = performance.now(), size = models[0].element.clientWidth;
    if (now - touched > IDLE) {
      if (Math.abs(yaw) === TURN_LIMIT) direction = -Math.sign(yaw);
      move(direction * DRIFT * Math.min(now - last, 200));
    }
    last = now;
    if (drawn?.yaw !== yaw || drawn.size !== size) models.forEach(({ draw }) => draw(yaw));
    drawn = { yaw, size };
    document.body.dataset.yaw = (yaw * 180 / Math.PI).toFixed(1);
    frame = requestAnimationFrame(step);
  }

  function play() {
    for (const video of videos) {
      video.currentTime = 0;
      video.onended = () => videos.every(({ ended }) => ended) && play();
      video.play().catch(() => {});  // rejected if the trial ends first
    }
  }

  if (models.length) step();
  play();
  return {
    turn(by) {
      move(by);
      touched = performance.now();
    },
    stop() {
      cancelAnimationFrame(frame);
      videos.forEach((video) => video.pause());
    },
  };
}

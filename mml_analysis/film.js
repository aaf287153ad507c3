const WIDTH = 480, VIEW_HEIGHT = 360, CAPTION_HEIGHT = 34, MAP_HEIGHT = 300;
const MILLISECONDS_PER_STEP = 300;

function colourOf(thing, opacity = 1) {
  return thing.hue < 0 ? `rgba(110,90,70,${opacity})` : `hsla(${thing.hue},85%,42%,${opacity})`;
}

function circle(pen, [x, y], radius) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
}

function drawRemembered(pen, thing, place, radius) {
  const opacity = Math.max(0.35, 1 / (1 + thing.age / 10));
  const age = [thing.age, place[0] + radius + 3, place[1] - radius / 2];
  circle(pen, place, radius);
  // A white edge, or the ring would vanish on a ball of its own colour.
  pen.strokeStyle = `rgba(255,255,255,${opacity})`;
  pen.lineWidth = 4;
  pen.stroke();
  pen.strokeText(...age);
  pen.strokeStyle = pen.fillStyle = colourOf(thing, opacity);
  pen.lineWidth = 2;
  pen.stroke();
  pen.fillText(...age);
}

function drawView(pen, step) {
  const zoom = WIDTH / step.camera.width;
  pen.drawImage(step.image, 0, 0, WIDTH, VIEW_HEIGHT);
  for (const thing of step.memory.filter((thing) => thing.pixel)) {
    drawRemembered(pen, thing, [(thing.pixel[0] + 0.5) * zoom, (thing.pixel[1] + 0.5) * zoom], 28);
  }
}

// From above, with x up the page and y to the left.
function mapOf(steps) {
  const places = steps.flatMap((step) => [
    step.camera.position, step.body, ...step.truth.map((thing) => [thing.x, thing.y]),
  ]).filter(Boolean);
  const [xs, ys] = [0, 1].map((axis) => places.map((place) => place[axis]));
  const middle = (values) => (Math.min(...values) + Math.max(...values)) / 2;
  const span = (values) => Math.max(...values) - Math.min(...values) + 1e-6;
  const scale = Math.min((MAP_HEIGHT - 40) / span(xs), (WIDTH - 40) / span(ys));
  const [x0, y0] = [middle(xs), middle(ys)];
  return ([x, y]) => [WIDTH / 2 - (y - y0) * scale, MAP_HEIGHT / 2 - (x - x0) * scale];
}

function drawMap(pen, step, onMap) {
  pen.fillStyle = "#f4f4f2";
  pen.fillRect(0, 0, WIDTH, MAP_HEIGHT);
  const { position, ahead, width, fx } = step.camera;
  const facing = -Math.PI / 2 - Math.atan2(ahead[1], ahead[0]);
  const halfView = Math.atan(width / 2 / fx);
  pen.fillStyle = "rgba(255,200,0,0.15)";
  pen.beginPath();
  pen.moveTo(...onMap(position));
  pen.arc(...onMap(position), 2 * WIDTH, facing - halfView, facing + halfView);
  pen.fill();
  for (const thing of step.truth) {
    pen.fillStyle = colourOf(thing);
    circle(pen, onMap([thing.x, thing.y]), 7);
    pen.fill();
  }
  for (const thing of step.memory) drawRemembered(pen, thing, onMap([thing.x, thing.y]), 12);
  if (!step.body) return;
  pen.strokeStyle = pen.fillStyle = "#222";
  pen.beginPath();
  for (const earlier of step.soFar) pen.lineTo(...onMap(earlier.body));
  pen.stroke();
  circle(pen, onMap(step.body), 5);
  pen.fill();
}

function drawCaption(pen, step, colours) {
  const ending = step.outcome === "success" ? "#1a7f37" : "#222";
  pen.fillStyle = step.outcome ? ending : colours.get(step.grant) ?? "#999";
  pen.fillRect(0, 0, WIDTH, CAPTION_HEIGHT);
  pen.fillStyle = "#fff";
  const event = step.outcome ?? `granted: ${step.grant ?? "nobody"}`;
  pen.fillText(`epoch ${step.epoch}, step ${step.soFar.length - 1}   ${event}`, 10, 23);
}

function addPlayer(parent, title, epochs, colours) {
  const steps = epochs.flatMap(({ epoch, steps }) => steps.map((step, number) => {
    const image = Object.assign(new Image(), { src: `data:image/jpeg;base64,${step.jpeg}` });
    return { ...step, epoch, image, soFar: steps.slice(0, number + 1) };
  }));
  const add = (to, tag, fields) => to.appendChild(Object.assign(document.createElement(tag), fields));
  const box = add(parent, "div", { className: "player" });
  add(box, "h3", { textContent: title });
  const height = VIEW_HEIGHT + CAPTION_HEIGHT + MAP_HEIGHT;
  const pen = add(box, "canvas", { width: WIDTH, height }).getContext("2d");
  const button = add(box, "button", { textContent: "Pause" });
  const slider = add(box, "input", { type: "range", max: steps.length - 1, value: 0, ariaLabel: "step" });
  const onMap = mapOf(steps);
  const panels = [
    [0, VIEW_HEIGHT, (step) => drawView(pen, step)],
    [VIEW_HEIGHT, CAPTION_HEIGHT, (step) => drawCaption(pen, step, colours)],
    [VIEW_HEIGHT + CAPTION_HEIGHT, MAP_HEIGHT, (step) => drawMap(pen, step, onMap)],
  ];
  const draw = () => panels.forEach(([top, panelHeight, drawPanel]) => {
    pen.save();
    pen.font = "16px system-ui, sans-serif";
    pen.translate(0, top);
    pen.beginPath();
    pen.rect(0, 0, WIDTH, panelHeight);
    pen.clip();
    drawPanel(steps[slider.value]);
    pen.restore();
  });
  let playing = true;
  const play = (on) => { playing = on; button.textContent = on ? "Pause" : "Play"; };
  button.onclick = () => play(!playing);
  slider.oninput = () => { play(false); draw(); };
  steps[0].image.onload = draw;
  setInterval(() => {
    if (!playing) return;
    slider.value = (Number(slider.value) + 1) % steps.length;
    draw();
  }, MILLISECONDS_PER_STEP);
}

function showFilm(parent, film) {
  const colours = new Map(Object.entries(film.colours));
  for (const [title, epochs] of film.reels) addPlayer(parent, title, epochs, colours);
}

arbiter:
  ros__parameters:
    reward:
      memory: {radius: 32}  # in the units of the detections: here pixels
    resources:
      cpu:
        budget: 0.3  # busy seconds per second
        modules:
          far: {input: /camera/image_raw, output: /far/image, done: /far/detections}
          mid: {input: /camera/image_raw, output: /mid/image, done: /mid/detections}
          near: {input: /camera/image_raw, output: /near/image, done: /near/detections}
          faces: {input: /camera/image_raw, output: /faces/image, done: /faces/detections}

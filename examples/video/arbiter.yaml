arbiter:
  ros__parameters:
    resources:
      cpu:
        budget: 0.3  # cores
        modules:
          far: {input: /camera/image_raw, output: /far/image, done: /far/detections, tracked: /far/tracked}
          mid: {input: /camera/image_raw, output: /mid/image, done: /mid/detections, tracked: /mid/tracked}
          near: {input: /camera/image_raw, output: /near/image, done: /near/detections, tracked: /near/tracked}
          faces: {input: /camera/image_raw, output: /faces/image, done: /faces/detections, tracked: /faces/tracked}

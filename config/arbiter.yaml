# Every key of an arbiter's file. Times are in seconds. A key in a comment shows its default,
# or else an example. Check your copy with `mml check FILE`.
arbiter:
  ros__parameters:
    # learner: default
    # learner_options: {}
    # seed: 0
    # shadow: false                 # true: send and learn nothing, and only report
    # frozen: false                 # true: start with learning frozen
    # compare: round-robin          # or throttle, or a strategy file: is the learner better? In full:
    # compare: {baseline: throttle, rates: {people: 2.0}, by: time, carry_over: 0.0}
    # use_sim_time: false
    # state_dir: state              # by default under ~/.ros/mml_attention
    # save_period: 10.0
    # log: true                     # decisions and rewards, in state_dir/log, for `mml report`
    # log_megabytes: 200            # the log stays under this size

    # task: {topic: /bt/state}      # a String that says what the robot is doing

    reward:                         # any of these, or none
      topic: /reward                # Float32 or Float64
      # success: /task/succeeded    # any type: +1
      # failure: /task/failed       # any type: -1
      # action: /navigate_to_pose   # +1 for each goal that succeeds, -1 if it is aborted.
      #                             # Of a list, the one that is running is the task
      # memory: {radius: 0.3}       # how much each look corrected the memory
      # limit: 1.0e+6               # larger rewards are refused

    resources:
      gaze:                         # exclusive, since it has an output
        output: /look_at
        # type: geometry_msgs/msg/PointStamped    # by default, what the modules send
        # stop: {header: {frame_id: base_link}, point: {x: 1.0}}    # sent when nobody holds it; or `none`
        # period: 0.5               # between decisions
        # min_dwell: 0.0            # also for each module
        # max_wait_factor: 4        # no module waits more than this many rounds; null lifts that
        # order: [operator, faces]  # these count as listed first; the first override wins
        # discover: /*/look_at      # topics like this join as modules
        # strategy: gaze.json       # to start from, if nothing is saved yet
        modules:
          faces: {topic: /faces/look_at, timeout: 0.5, max_wait: 3.0}
          explore:
            topic: /explore/look_at
            # timeout: 0.5          # it asks for this long after each message
            # activity: /explore/activity    # how much it asks, 0 to 1
            # hint: /explore/hint            # how much the task wants it, 0 to 1
            # observations: /explore/seen    # for reward.memory
            # importance: 1         # 3 gives it three times the turns, until reward corrects that
            # enabled: true
            # tasks: {dock: {max_wait: 2.0, importance: 3}, talk: {enabled: false}}
            # renamed_from: wander           # keeps what was learned under that name
          operator: {topic: /joy/look_at, timeout: 0.5, override: true}
        locks:
          pause: {topic: /pause_gaze}        # Bool. With a timeout, silence engages it
          # manual: {topic: /manual, spares: [operator]}     # it blocks all the others

      # head:                       # exclusive, with an action in place of the topics
      #   action: /head_controller/point_head
      #   max_hold: 10.0            # for a goal with no duration, while others wait
      #   modules:
      #     faces: {action: /faces/point_head}

      cpu:                          # budgeted, since it has a budget
        budget: 0.5                 # cores
        # keep_free: 0.3            # in place of a budget: leave this many cores idle
        # tasks: {dock: {budget: 1.0}}
        # window: 5.0               # the budget holds over any stretch this long
        modules:
          people: {input: /camera/image_raw, output: /people/image, done: /people/detections}
          markers:
            input: /camera/image_raw
            output: /markers/image
            done: /markers/poses
            # timeout: 0.5          # a run that stays silent ends after this long
            # together: {depth: {input: /camera/depth/image_raw, output: /markers/depth/image}}
            #                       # further inputs, sent as one set with its own
            # slop: 0.02            # the most between their stamps; by default half a period
            # cost: 0.02            # stated; or the measure to use: cpu or delay
            # tracked: /markers/tracked      # its answer for every frame, with the boxes moved
            # skip_unchanged: true  # rests while its view does not change, as `tracked` does
            # fields: {list: markers, left: x0, top: y0, right: x1, bottom: y1, label: id, score: p}
            #                       # for a type with no adapter. Also x, y, z, width, height
            # needs: [gaze]         # runs only while a module of this name holds the gaze
            # also_costs: {energy: 2.0}      # from a resource that has only a budget

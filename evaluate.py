"""The `inpaint-evaluate` command, from a checkout. See --help."""

from inpaint_tf.commands.evaluate import main

if __name__ == "__main__":
    main()

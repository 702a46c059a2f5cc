"""The `inpaint` command, from a checkout. See --help."""

from inpaint_tf.commands.inpaint import main

if __name__ == "__main__":
    main()

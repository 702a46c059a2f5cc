"""The `inpaint-export` command, from a checkout. See --help."""

from inpaint_tf.commands.export import main

if __name__ == "__main__":
    main()

package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/build"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/pkg/store"
)

func newCache(con *cmdutil.Console) *cobra.Command {
	var dir string
	cmd := &cobra.Command{Use: "cache", Short: "List, prune or check the downloads that builds keep"}
	cmdutil.RegisterCacheDir(cmd.PersistentFlags(), &dir)
	add := func(name, short string, run func(context.Context, *store.Store) error) *cobra.Command {
		child := &cobra.Command{Use: name, Short: short, Args: cmdutil.Takes(), RunE: func(cmd *cobra.Command, _ []string) error {
			blobs, opened, err := build.OpenCache(dir)
			if err != nil {
				return err
			}
			defer blobs.Close()
			dir = opened
			return run(cmd.Context(), blobs)
		}}
		cmd.AddCommand(cmdutil.AddJSON(child))
		return child
	}

	add("list", "List the cached files, largest first", func(_ context.Context, blobs *store.Store) error {
		return listCache(con, blobs, dir)
	})

	var all bool
	unused := age(30 * day)
	prune := add("prune", "Remove cached files that no build has used lately", func(_ context.Context, blobs *store.Store) error {
		if all {
			unused = 0
		}
		return pruneCache(con, blobs, unused)
	})
	prune.Flags().Var(&unused, "older-than", "remove what has gone unused for `AGE`, such as 7d or 12h")
	prune.Flags().BoolVar(&all, "all", false, "remove all that no running build is using")

	add("verify", "Hash every cached file, and drop those that are damaged", func(ctx context.Context, blobs *store.Store) error {
		return verifyCache(ctx, con, blobs)
	})
	return cmd
}

type cacheReport struct {
	Dir   string       `json:"dir"`
	Size  int64        `json:"size"`
	Blobs []store.Info `json:"blobs"`
}

type cacheAmount struct {
	Files int   `json:"files"`
	Size  int64 `json:"size"`
}

type pruneReport struct {
	Removed cacheAmount `json:"removed"`
	Kept    cacheAmount `json:"kept"`
}

type cacheCheckReport struct {
	Checked cacheAmount  `json:"checked"`
	Damaged []store.Info `json:"damaged"`
}

func listCache(con *cmdutil.Console, blobs *store.Store, dir string) error {
	infos, err := blobs.List()
	if err != nil {
		return err
	}
	slices.SortStableFunc(infos, func(a, b store.Info) int { return cmp.Compare(b.Size, a.Size) })
	if con.JSON {
		return cmdutil.PrintJSON(con, cacheReport{Dir: dir, Size: totalSize(infos), Blobs: append([]store.Info{}, infos...)})
	}
	var rows [][]string
	if len(infos) > 0 {
		rows = append(rows, []string{"DIGEST", "SIZE", "LAST USED", "NAME"})
	}
	for _, info := range infos {
		rows = append(rows, []string{info.Digest.Short(), bytesize.Size(info.Size), info.LastUsed.Format(time.DateOnly), cmp.Or(info.Name, "(made by a build)")})
	}
	return con.Table(append(rows, []string{amount(len(infos), totalSize(infos)) + " in " + dir}))
}

func pruneCache(con *cmdutil.Console, blobs *store.Store, unused age) error {
	pruned, err := blobs.Prune(time.Now().Add(-time.Duration(unused)))
	if err != nil {
		return err
	}
	kept, err := blobs.List()
	if err != nil {
		return err
	}
	rows := [][]string{{"removed", amount(pruned.Blobs, pruned.Bytes)}}
	if len(kept) > 0 {
		reason := " used within " + unused.String() + "; --all removes those too"
		if unused == 0 {
			reason = " that a running build may be using"
		}
		rows = append(rows, []string{"kept", amount(len(kept), totalSize(kept)) + reason})
	}
	return cmdutil.PrintResult(con, pruneReport{cacheAmount{pruned.Blobs, pruned.Bytes}, cacheAmount{len(kept), totalSize(kept)}}, rows)
}

func verifyCache(ctx context.Context, con *cmdutil.Console, blobs *store.Store) error {
	infos, err := blobs.List()
	if err != nil {
		return err
	}
	damaged, err := blobs.Check(ctx)
	if err != nil {
		return err
	}
	report := cacheCheckReport{cacheAmount{len(infos), totalSize(infos)}, []store.Info{}}
	for _, info := range infos {
		if slices.Contains(damaged, info.Digest) {
			con.Stepf("damaged: %s %s", info.Digest, info.Name)
			report.Damaged = append(report.Damaged, info)
		}
	}
	if con.JSON {
		err = cmdutil.PrintJSON(con, report)
	} else if len(damaged) == 0 {
		err = con.Resultf("checked %s: no damage", amount(len(infos), totalSize(infos)))
	}
	if err != nil || len(damaged) == 0 {
		return err
	}
	return failure.Verification.Errorf("dropped %s from the cache; build again, since a bundle can share its files with the cache", words.Count(len(damaged), "damaged file"))
}

func totalSize(infos []store.Info) (size int64) {
	for _, info := range infos {
		size += info.Size
	}
	return size
}

func amount(files int, size int64) string {
	return words.Count(files, "file") + " (" + bytesize.Size(size) + ")"
}

const day = 24 * time.Hour

// age is a duration that may also be written in days.
type age time.Duration

func (a *age) Type() string { return "age" }

func (a *age) String() string {
	d := time.Duration(*a)
	if d%day == 0 {
		return strconv.Itoa(int(d/day)) + "d"
	}
	return d.String()
}

func (a *age) Set(text string) error {
	d, err := time.ParseDuration(text)
	if days, ok := strings.CutSuffix(text, "d"); ok {
		var n uint64
		n, err = strconv.ParseUint(days, 10, 16)
		d = time.Duration(n) * day
	}
	if err != nil || d < 0 {
		return errors.New("want an age such as 30d, 12h or 90m")
	}
	*a = age(d)
	return nil
}
